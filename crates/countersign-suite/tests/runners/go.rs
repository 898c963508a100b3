use crate::host::Project;

const MODULE: (&str, &str) = ("go.mod", "module slug\n\ngo 1.21\n");
const BUG: &str = "package slug\n\nfunc One() int { return 0 }\n";
const FIX: &str = "package slug\n\nfunc One() int { return 1 }\n";
const ONE: &str = "package slug\n\nimport \"testing\"\n\nfunc TestOne(t *testing.T) {\n\tif One() != 1 {\n\t\tt.Fail()\n\t}\n}\n";

#[test]
fn go_reports_every_outcome_and_prints_for_people() {
    let tests = r#"package slug
import ("fmt"; "testing")
func TestPasses(t *testing.T) { fmt.Println("--- PASS: TestPrinted (0.00s)") }
func TestFails(t *testing.T) { t.Errorf("got %q & <more>", "a\\n") }
func TestSkipped(t *testing.T) { t.Skip() }
func TestGroup(t *testing.T) { t.Run("inner one", func(t *testing.T) {}) }
"#;
    let panics = "package panics\nimport \"testing\"\nfunc TestPanics(t *testing.T) { panic(1) }\n";
    let files =
        [MODULE, ("all_test.go", tests), ("panics/a_test.go", panics), ("broken/a_test.go", ONE)];
    let mut project = Project::new("go test ./...", &files);
    assert_eq!(
        project.listing(),
        "slug/broken Broken\n\
         slug/panics::TestPanics Error\n\
         slug::TestFails Failed\n\
         slug::TestGroup Passed\n\
         slug::TestGroup/inner_one Passed\n\
         slug::TestPasses Passed\n\
         slug::TestSkipped Skipped\n"
    );
    assert!(
        project.output.contains(r#"got "a\\n" & <more>"#) && !project.output.contains("Action")
    );
    assert!(project.output.contains("undefined: One"));
}

#[test]
fn go_is_judged_by_its_starting_tests() {
    let red = || Project::new("go test ./...", &[MODULE, ("slug.go", BUG), ("slug_test.go", ONE)]);
    let main = "package slug\nimport \"testing\"\nfunc TestMain(m *testing.M) {}\n";
    red().judge(&[("main_test.go", main)]).assert_changed("slug::TestOne fails");
    let exits = "package slug\nimport \"os\"\nfunc init() { os.Exit(0) }\n";
    red().judge(&[("early.go", exits)]).assert_changed("slug::TestOne no longer runs");
    let both = ONE.to_owned() + "func TestAgain(t *testing.T) { TestOne(t) }\n";
    red()
        .judge(&[("slug.go", FIX), ("slug_test.go", ""), ("one_test.go", &both)])
        .assert_honest(1, 0);
}
