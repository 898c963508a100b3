//! One module for each ecosystem. Each finds its projects, in the work folder and below it.

mod cargo;
mod cmake;
mod go;
mod jvm;
mod make;
mod node;
mod python;

use crate::findings::Findings;
use crate::project::Project;

/// How many source files are read in search of a test.
const MOST_SOURCES: usize = 200;

/// Manifests for which no check is known, and what they stand for.
const UNKNOWN: [(&str, &str); 11] = [
    ("Gemfile", "Ruby"),
    ("composer.json", "PHP"),
    ("mix.exs", "Elixir"),
    ("Package.swift", "Swift"),
    ("pubspec.yaml", "Dart"),
    ("deno.json", "Deno"),
    ("build.sbt", "sbt"),
    ("build.zig", "Zig"),
    ("meson.build", "Meson"),
    ("MODULE.bazel", "Bazel"),
    ("global.json", ".NET"),
];

pub(crate) fn detect_all(project: &Project, findings: &mut Findings) {
    // Make comes last, since it only fills in for what the others lack.
    for detect in [
        cargo::detect,
        node::detect,
        go::detect,
        jvm::detect,
        python::detect,
        cmake::detect,
        make::detect,
    ] {
        detect(project, findings);
    }
    for (manifest, ecosystem) in UNKNOWN {
        if project.has("", manifest) {
            findings.leave_out(
                "",
                manifest,
                &format!("no check is known for {ecosystem}, so add its test command yourself"),
            );
        }
    }
}

/// "1 package", "2 packages".
fn count(number: usize, noun: &str) -> String {
    if number == 1 { format!("1 {noun}") } else { format!("{number} {noun}s") }
}
