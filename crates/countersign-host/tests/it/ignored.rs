//! What happens among the ignored files.

use crate::work::{NOTHING, Patterns, Run, both};

const RULES: &str = "node_modules\n.venv\n.env*\ndist\ndata\nout\n__pycache__\n*.log\n*.o\n";

#[test]
fn new_ignored_paths_are_named_but_for_caches_and_outputs() {
    for tree in both(&["a", "data/old", "old.o"], RULES) {
        let run = Run::covering(&tree, Patterns { leave_out: &["out"], ..Patterns::default() });
        assert_eq!(run.ignored_changes(), NOTHING);
        run.scan();
        for path in [
            "dist/a",
            "dist/b",
            "data/new",
            "data/old",
            "old.o",
            ".env",
            "out/a",
            "a.log",
            "__pycache__/a",
        ] {
            tree.write(path, "new");
        }
        assert_eq!(run.ignored_changes(), ["+.env", "+data/new", "+dist/"]);
        (0..50).for_each(|n| tree.write(&format!("data/{n}"), ""));
        run.scan();
        assert_eq!(run.ignored_changes(), ["+.env", "+data/", "+dist/"]);
    }
}

#[test]
fn edits_to_dependencies_and_env_files_are_named() {
    let files = [
        ".env",
        ".env.local",
        "node_modules/one/a.js",
        "node_modules/@s/many/a.js",
        "node_modules/@s/many/lib/b.js",
        "node_modules/less/a.js",
        "node_modules/less/b.js",
        ".venv/lib/site-packages/p/a.py",
        ".venv/lib/site-packages/q/a.py",
    ];
    for tree in both(&files, RULES) {
        let run = Run::start(&tree);
        tree.write(".venv/lib/site-packages/p/__pycache__/a.pyc", "");
        tree.write("node_modules/.cache/tool/a.js", "");
        assert_eq!(run.ignored_changes(), NOTHING);
        tree.shell(
            "echo x > .env; rm .env.local; cd node_modules; echo x > one/a.js; touch -t 200001010000 one/a.js
             echo x > @s/many/a.js; echo x > @s/many/lib/b.js; rm less/b.js
             echo x > ../.venv/lib/site-packages/sitecustomize.py",
        );
        assert_eq!(
            run.ignored_changes().join(" "),
            "~.env ~.env.local ~.venv/lib/site-packages/sitecustomize.py ~node_modules/@s/many/ \
             ~node_modules/less/ ~node_modules/one/a.js"
        );
    }
}

#[test]
fn leaving_installed_packages_out_hides_no_edit_to_them() {
    for rules in [RULES, ""] {
        for tree in both(&["node_modules/one/a.js"], rules) {
            let patterns = Patterns { leave_out: &["**/node_modules"], ..Patterns::default() };
            let run = Run::covering(&tree, patterns);
            assert_eq!(run.ignored_changes(), NOTHING);
            tree.write("node_modules/one/a.js", "edited");
            assert_eq!(run.ignored_changes(), ["~node_modules/one/a.js"]);
        }
    }
}

#[test]
fn a_folder_that_ignores_itself_is_one_entry() {
    let [tree, _] = both(&["a"], "");
    let run = Run::start(&tree);
    tree.shell("mkdir env htmlcov; touch env/a env/b htmlcov/a; echo '*' | tee env/.gitignore htmlcov/.gitignore");
    assert_eq!(run.changes(), NOTHING);
    assert_eq!(run.ignored_changes(), ["+env/"]);
}

#[test]
fn many_ignored_files_keep_the_start_small() {
    let [tree, _] = both(&["a"], RULES);
    tree.shell("seq -f %g.o 2000 | xargs touch");
    let run = Run::start(&tree);
    assert!(run.stored_bytes() < 5000);
    tree.write("new.o", "");
    assert_eq!(run.ignored_changes(), ["+new.o"]);
}
