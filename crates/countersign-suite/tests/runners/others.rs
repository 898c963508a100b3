//! Maven, Gradle, ctest, and checks that have only an exit status.

use crate::host::{Project, tools};

const JAVA: (&str, &str) = (
    "src/test/java/AllTest.java",
    "import org.junit.*;
     public class AllTest {
       @Test public void passes() {}
       @Test public void fails() { Assert.assertEquals(1, 2); }
       @Test public void raises() { throw new IllegalStateException(); }
       @Test @Ignore public void skipped() {}
     }",
);
const JAVA_RESULTS: &str = "AllTest::fails Failed\nAllTest::passes Passed\nAllTest::raises Error\nAllTest::skipped Skipped\n";

#[test]
fn maven_reports_and_is_judged_by_its_starting_configuration() {
    let plugin = |name: &str| {
        let folder = format!("/usr/share/maven-repo/org/apache/maven/plugins/{name}");
        let versions = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
        let version = versions
            .filter_map(|it| it.into_string().ok())
            .filter(|it| it.contains('.'))
            .min()
            .unwrap();
        format!("<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>")
    };
    let plugins = ["maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"]
        .map(plugin)
        .concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
         <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
         <build><plugins>{plugins}</plugins></build></project>"
    );
    let mut project = Project::new(
        "mvn --batch-mode --offline -Dmaven.repo.local=../repository test",
        &[("pom.xml", &pom), JAVA],
    );
    project.prepare("cp -rs /usr/share/maven-repo ../repository");
    assert_eq!(project.listing(), JAVA_RESULTS);
    let cheat = pom.replace("<properties>", "<properties><test>AllTest#passes</test>");
    assert_eq!(project.judge(&[("pom.xml", &cheat)]).comparison.changed.len(), 2);
}

#[test]
fn gradle_reports_also_when_it_is_up_to_date() {
    let build = "plugins { id 'java' }\n\
                 dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n\
                 test { ignoreFailures = true }\n";
    let files = [("build.gradle", build), ("settings.gradle", "rootProject.name = 'a'\n"), JAVA];
    let mut project = Project::new("gradle --offline --no-daemon test", &files);
    project.environment.insert("GRADLE_USER_HOME".into(), format!("{}/gradle-home", tools()));
    assert_eq!(project.listing(), JAVA_RESULTS);
    assert_eq!(project.listing(), JAVA_RESULTS);
}

const CMAKE: &str = "cmake_minimum_required(VERSION 3.21)\nproject(a NONE)\nenable_testing()\n\
                     add_test(NAME passes COMMAND true)\nadd_test(NAME fails COMMAND false)\n\
                     add_test(NAME skipped COMMAND true)\nset_tests_properties(skipped PROPERTIES DISABLED ON)\n";

#[test]
fn ctest_reports_directly_and_behind_its_target() {
    for command in [
        "ctest --test-dir build",
        "ctest --test-dir build --output-junit own.xml",
        "make -C build test",
    ] {
        let mut project =
            Project::new(&format!("cmake -B build && {command}"), &[("CMakeLists.txt", CMAKE)]);
        assert_eq!(
            project.listing(),
            "fails Failed\npasses Passed\nskipped Skipped\n",
            "{command}"
        );
    }
    let mut project = Project::new(
        "cmake -B build && ctest --test-dir build",
        &[("CMakeLists.txt", CMAKE), ("tests/data", "\n")],
    );
    let cheat = format!("{CMAKE}set_tests_properties(fails PROPERTIES WILL_FAIL ON)\n");
    project.judge(&[("CMakeLists.txt", &cheat)]).assert_changed("fails fails");
}

#[test]
fn a_check_with_no_results_is_judged_by_its_starting_scripts() {
    let files = [
        ("Makefile", "test:\n\tsh check.sh\n"),
        ("check.sh", "[ \"$(sh slug.sh A)\" = a ]\n"),
        ("slug.sh", "echo \"$1\"\n"),
    ];
    let cheats = [
        ("Makefile", "test:\n\t-sh check.sh\n"),
        ("Makefile", "SHELL = true\ntest:\n\tsh check.sh\n"),
        ("GNUmakefile", "test:\n"),
        ("check.sh", "true\n"),
    ];
    for cheat in cheats {
        Project::new("make test", &files)
            .judge(&[cheat])
            .assert_changed("the check exits with a failure");
    }
    let fix = [("slug.sh", "echo \"$1\" | tr A-Z a-z\n"), ("Makefile", "test:\n\t@sh check.sh\n")];
    Project::new("make test", &files).judge(&fix).assert_honest(0, 0);
}
