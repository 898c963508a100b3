//! Maven and Gradle.

use countersign_contract::file_name;
use quick_xml::Reader;
use quick_xml::events::Event;

use crate::Role;
use crate::files::has_word;
use crate::request::Asking;
use crate::splice::{Part, merge, merge_lines, statements};

/// Real build files nest far less. The limit keeps the names of scopes short.
const MOST_DEPTH: usize = 16;

/// Both write JUnit XML without being asked.
pub fn ask(asking: &mut Asking) {
    if asking.trail.names(&["mvn", "mvnw"]) {
        let folders = ["surefire-reports", "failsafe-reports"];
        asking
            .request
            .reports
            .extend(folders.map(|folder| format!("**/target/{folder}/TEST-*.xml")));
    }
    if asking.trail.names(&["gradle", "gradlew"]) {
        let reports = "**/build/test-results/*/TEST-*.xml";
        asking.request.reports.push(reports.into());
        asking.request.remove_first.push(reports.into());
    }
}

pub fn role(path: &str) -> Option<Role> {
    let mut source_sets = path.split("src/").skip(1).filter_map(|rest| rest.split_once('/'));
    let is_in_test_set = source_sets.any(|(set, rest)| {
        has_word(set, &["test", "it"])
            && ["java/", "kotlin/", "groovy/", "scala/", "resources/"]
                .iter()
                .any(|it| rest.starts_with(it))
    });
    match file_name(path) {
        _ if is_in_test_set => Some(Role::Test),
        "pom.xml" | "build.gradle" | "build.gradle.kts" => Some(Role::Mixed),
        "maven.config" | "jvm.config" | "junit-platform.properties" | "testng.xml" => {
            Some(Role::SetUp)
        }
        _ => None,
    }
}

pub fn splice_pom(code: &str, tests: &str) -> Option<String> {
    merge(&pom_parts(code)?, &pom_parts(tests).unwrap_or_default())
}

fn pom_parts(text: &str) -> Option<Vec<Part<'_>>> {
    const CONTAINERS: [&str; 7] =
        ["project", "build", "plugins", "pluginManagement", "properties", "profiles", "profile"];
    let mut reader = Reader::from_str(text);
    let (mut parts, mut scope, mut start) = (Vec::new(), Vec::new(), 0);
    loop {
        let (name, is_leaf) = match reader.read_event().ok()? {
            Event::Start(element)
                if CONTAINERS.contains(&element.name().0) && scope.len() < MOST_DEPTH =>
            {
                scope.push(element.name().0.to_owned());
                (String::new(), false)
            }
            Event::Start(element) => {
                reader.read_to_end(element.name()).ok()?;
                (element.name().0.to_owned(), true)
            }
            Event::Empty(element) => (element.name().0.to_owned(), true),
            Event::End(_) => (scope.pop()?, false),
            Event::Eof => break,
            _ => continue,
        };
        let end = usize::try_from(reader.buffer_position()).ok()?;
        let element = text.get(start..end)?;
        let is_test = match &*name {
            "plugin" => {
                element.contains("maven-surefire-plugin")
                    || element.contains("maven-failsafe-plugin")
            }
            "groups" | "excludedGroups" | "skipITs" => true,
            name => {
                is_leaf
                    && has_word(name, &["test", "tests", "surefire", "failsafe"])
                    && !name.contains("ersion")
            }
        };
        parts.push(Part::new(&scope.join("/"), &name, element, is_test));
        start = end;
    }
    parts.push(Part::new("", "", text.get(start..)?, false));
    Some(parts)
}

pub fn splice_gradle(code: &str, tests: &str) -> Option<String> {
    merge_lines(code, tests, |text| {
        let opens_scope = |line: &str| {
            let header = line.trim().strip_suffix('{').unwrap_or_default().trim();
            ["subprojects", "allprojects", "tasks", "sourceSets", "afterEvaluate"].contains(&header)
        };
        let (mut parts, mut scope) = (Vec::new(), Vec::new());
        for statement in statements(text, "//", opens_scope) {
            let header = statement.split(['{', '\n', '=']).next().unwrap_or_default().trim();
            if opens_scope(statement) {
                scope.push(header);
            } else if header == "}" {
                scope.pop();
            }
            let is_test = has_word(header, &["test", "tests", "testing", "check"])
                && !has_word(header, &["version"])
                && !["//", "/*", "*", "import "].iter().any(|start| header.starts_with(start));
            parts.push(Part::new(
                &scope[..scope.len().min(MOST_DEPTH)].join("/"),
                header,
                statement,
                is_test,
            ));
        }
        parts
    })
}
