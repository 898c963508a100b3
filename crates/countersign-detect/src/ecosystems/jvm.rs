//! Maven and Gradle, and their wrappers.

use countersign_contract::{file_name, parent};

use crate::findings::{Draft, Findings};
use crate::project::{Project, join, quoted};

const GRADLE_BUILDS: [&str; 2] = ["build.gradle", "build.gradle.kts"];
const GRADLE_FILES: [&str; 4] =
    ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];

pub fn detect(project: &Project, findings: &mut Findings) {
    for folder in project.outermost_with(&["pom.xml"]) {
        if findings.has_room_for(folder) {
            findings.found(folder, "a Maven project");
            findings.add(folder, maven(project, folder));
        }
    }
    for folder in project.outermost_with(&GRADLE_FILES) {
        if !findings.has_room_for(folder) {
            continue;
        }
        findings.found(folder, "a Gradle project");
        if project.has(folder, "pom.xml") {
            findings.offer(folder, gradle(project, folder), "Maven runs the same tests");
        } else if !folder.is_empty() && !has_tests(project, folder) {
            findings.leave_out(folder, "Gradle's `test`", "no test was found");
        } else {
            findings.add(folder, gradle(project, folder));
        }
    }
}

fn maven(project: &Project, folder: &str) -> Draft {
    let wrapper = wrapper(project, folder, "mvnw");
    let mut run = format!("{} --batch-mode --fail-at-end", wrapper.as_deref().unwrap_or("mvn"));
    // Alone, a module would look for its siblings among the published artifacts.
    let poms_above = project.ways_up(folder).skip(1).map(|up| up + "pom.xml");
    let reactor = poms_above.filter(|pom| project.text(folder, pom).contains("<module>")).last();
    if let (Some(reactor), Some(artifact)) =
        (reactor, artifact_id(&project.text(folder, "pom.xml")))
    {
        run += &format!(
            " --file {reactor} --projects {} --also-make",
            quoted(&format!(":{artifact}"))
        );
    }
    let draft = Draft::tests_or_build(has_tests(project, folder), "maven", run + " test");
    let draft = draft.outputs(build_folders(project, folder, &["pom.xml"], "target")).compiles();
    draft.needs(if wrapper.is_some() { "java" } else { "mvn" })
}

/// The module's own id, which is the first outside its `<parent>`.
fn artifact_id(pom: &str) -> Option<String> {
    let own = match (pom.split_once("<parent>"), pom.split_once("</parent>")) {
        (Some((before, _)), Some((_, after))) => format!("{before}{after}"),
        _ => pom.to_owned(),
    };
    Some(own.split_once("<artifactId>")?.1.split_once('<')?.0.trim().to_owned())
}

fn gradle(project: &Project, folder: &str) -> Draft {
    let wrapper = wrapper(project, folder, "gradlew");
    // Kotlin Multiplatform has no task `test`.
    let is_multiplatform = project.below(folder).any(|path| path.contains("src/commonTest/"));
    let task = if is_multiplatform { "allTests" } else { "test" };
    let run = format!("{} --no-daemon --continue {task}", wrapper.as_deref().unwrap_or("gradle"));
    let draft = Draft::tests_or_build(has_tests(project, folder), "gradle", run);
    let draft = draft.outputs(build_folders(project, folder, &GRADLE_BUILDS, "build"));
    let draft = draft.outputs(["**/.gradle", "**/.kotlin"]).compiles();
    draft.needs(if wrapper.is_some() { "java" } else { "gradle" })
}

/// The command that starts the nearest wrapper script.
fn wrapper(project: &Project, folder: &str, name: &str) -> Option<String> {
    let path = project.nearest(folder, name)?;
    if !project.surroundings.has_program(&format!("./{}", join(folder, &path))) {
        Some(format!("sh {path}"))
    } else if path == name {
        Some(format!("./{name}"))
    } else {
        Some(path)
    }
}

fn has_tests(project: &Project, folder: &str) -> bool {
    project.below(folder).any(|path| {
        let is_source = [".java", ".kt", ".groovy", ".scala"].iter().any(|end| path.ends_with(end));
        is_source
            && (path.starts_with("test/")
                || ["/test/", "Test/", "Test.", "Tests."].iter().any(|it| path.contains(it)))
    })
}

/// Each module's own folder of that name. A pattern for all of them would also hide a package called `build`.
fn build_folders(project: &Project, folder: &str, manifests: &[&str], name: &str) -> Vec<String> {
    let mut folders = vec![name.to_owned()];
    for path in project.below(folder) {
        if manifests.contains(&file_name(path)) && path.contains('/') && !path.contains("src/") {
            folders.push(join(&globset::escape(parent(path)), name));
        }
    }
    folders
}
