//! The binary in a virtual environment that is laid out as `uvx` does it. `.ci/packages` uses the real `uvx`.

use crate::project::*;

#[test]
fn checks_find_the_users_python_unless_the_environment_is_the_users_own() {
    let project = Project::with_agents("");
    project.write("../tool/pyvenv.cfg", "");
    project.write("../tool/lib/python3.12/site-packages/countersign_bin-1.dist-info/RECORD", "");
    for owner in ["tool", "user"] {
        project.write(&format!("../{owner}/bin/python3"), format!("#!/bin/sh\necho {owner}\n"));
    }
    project.sh(&format!("chmod +x ../*/bin/python3; cp '{BINARY}' ../tool/bin"));
    project.write("../check.sh", "python3 > ../found; command -v countersign");
    let python_found = |variables: &str| {
        project.sh(&format!(
            r#"top=$(dirname "$PWD"); unset VIRTUAL_ENV; rm -f ../found greeting.txt
            export PATH="$top/tool/bin:$top/user/bin:/usr/bin:/bin" {variables}
            countersign run fix {TASK}"#
        ));
        project.read("../found")
    };

    assert_eq!(python_found(""), "user\n");
    assert_eq!(python_found(r#"VIRTUAL_ENV="$top/user""#), "user\n");
    assert_eq!(python_found(r#"VIRTUAL_ENV="$top/tool""#), "tool\n");
    project.write("../tool/lib/python3.12/site-packages/pytest-9.dist-info/RECORD", "");
    assert_eq!(python_found(""), "tool\n");
}
