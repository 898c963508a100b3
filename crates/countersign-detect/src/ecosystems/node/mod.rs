//! Node's packages and workspaces, with npm, pnpm, Yarn or Bun.

mod manager;
mod package;

use std::collections::BTreeSet;

use countersign_contract::{file_name, inside, parent};

use self::manager::Members;
use self::package::{Choice, Package, Purpose, Rejection};
use super::count;
use crate::findings::Findings;
use crate::project::{Project, join};

const MANIFEST: &str = "package.json";

pub fn detect(project: &Project, findings: &mut Findings) {
    let mut in_workspaces = BTreeSet::new();
    for folder in project.folders_with(&[MANIFEST, "pnpm-workspace.yaml"]) {
        if in_workspaces.contains(folder) {
            continue;
        }
        findings.ignore_dependencies(folder, "node_modules");
        if project.surroundings.exists(&crate::project::join(folder, "node_modules")) {
            let manager = manager::Manager::of(project, folder);
            findings.install_with(folder, manager.install(project, folder));
        }
        let Some(root) = read(project, findings, folder) else { continue };
        let member_folders = member_folders(project, folder);
        // Many a `package.json` inside a project only says how its folder is imported.
        let is_stub = !folder.is_empty() && member_folders.is_empty() && !root.has_scripts();
        if is_stub || !findings.has_room_for(folder) {
            continue;
        }
        let members: Vec<Package> =
            member_folders.iter().filter_map(|it| read(project, findings, it)).collect();
        let program = root.manager.program();
        let workspace_above = project
            .ways_up(folder)
            .skip(1)
            .find(|up| Members::of(project, &join(folder, up)).is_some());
        let description = match (members.len(), &workspace_above) {
            (0, Some(_)) if folder.is_empty() => {
                format!("a package of a Node workspace, with {program}")
            }
            (0, _) => format!("a Node package, with {program}"),
            (number, _) => {
                format!("a Node workspace of {}, with {program}", count(number, "package"))
            }
        };
        findings.found(folder, &description);

        for purpose in [Purpose::Tests, Purpose::Types, Purpose::Lint] {
            let is_settled = add_checks(findings, &root, &members, purpose);
            if purpose == Purpose::Tests && !is_settled {
                let reason = match &workspace_above {
                    _ if !root.has_test_files() => "no test was found".to_owned(),
                    Some(up) => format!(
                        "the package has no script that runs them, so try the workspace's root, {up}"
                    ),
                    None => "no script runs them".to_owned(),
                };
                findings.leave_out(folder, "Node's tests", &reason);
            }
        }
        if let Some(script) = root.end_to_end_script() {
            findings.leave_out(
                folder,
                &format!("the script `{script}`"),
                "end-to-end tests often need a browser or a server",
            );
        }
        in_workspaces.extend(member_folders.iter().cloned());
    }
}

fn read<'a>(
    project: &'a Project<'a>,
    findings: &mut Findings,
    folder: &'a str,
) -> Option<Package<'a>> {
    Package::read(project, folder)
        .inspect_err(|reason| findings.leave_out(folder, MANIFEST, reason))
        .ok()
}

fn member_folders(project: &Project, root: &str) -> Vec<String> {
    let Some(members) = Members::of(project, root) else { return Vec::new() };
    let folders = project.below(root).filter(|path| file_name(path) == MANIFEST).map(parent);
    folders
        .filter(|path| !path.is_empty() && members.include(path))
        .map(|path| join(root, path))
        .collect()
}

/// Adds the root's script for `purpose`, or else its members' scripts, or else a configured tool.
/// Returns whether it added a check or said why not.
fn add_checks(
    findings: &mut Findings,
    root: &Package,
    members: &[Package],
    purpose: Purpose,
) -> bool {
    let mut is_settled = false;
    match root.choose_script(purpose) {
        Some(Ok(choice)) => {
            add(findings, root, members, purpose, choice);
            return true;
        }
        Some(Err(rejection)) => {
            reject(findings, root, &rejection);
            is_settled = true;
        }
        None => {}
    }
    let mut chosen = Vec::new();
    let mut rejected = 0;
    for member in members {
        match member.choose_script(purpose) {
            Some(Ok(choice)) => chosen.push((member, choice)),
            Some(Err(rejection)) => {
                reject(findings, member, &rejection);
                rejected += 1;
            }
            None => {}
        }
    }
    if chosen.is_empty() {
        let Some(choice) = root.choose_tool(purpose) else { return is_settled || rejected > 0 };
        add(findings, root, members, purpose, choice);
    } else if let (0, Some(choice)) = (rejected, for_all_members(root, members, &chosen)) {
        add(findings, root, members, purpose, choice);
    } else {
        for (member, choice) in chosen {
            if findings.has_room_for(member.folder) {
                add(findings, member, &[], purpose, choice);
            }
        }
    }
    true
}

/// One command in place of the members' own, if they all run the same script as it is.
fn for_all_members(
    root: &Package,
    members: &[Package],
    chosen: &[(&Package, Choice)],
) -> Option<Choice> {
    let script = chosen.first()?.1.script?;
    let having_it = members.iter().filter(|member| member.script(script).is_some()).count();
    if chosen.len() < 2
        || having_it != chosen.len()
        || chosen.iter().any(|(_, choice)| choice.script != Some(script))
    {
        return None;
    }
    let warnings: BTreeSet<&String> =
        chosen.iter().flat_map(|(_, choice)| &choice.warnings).collect();
    Some(Choice {
        run: root.manager.run_in_members(script)?,
        script: Some(script),
        name: script,
        needs_ci: chosen.iter().any(|(_, choice)| choice.needs_ci),
        warnings: warnings
            .into_iter()
            .map(|warning| format!("in some package {warning}"))
            .collect(),
    })
}

fn add(
    findings: &mut Findings,
    package: &Package,
    members: &[Package],
    purpose: Purpose,
    choice: Choice,
) {
    let mut draft = package.draft(purpose, choice);
    if purpose == Purpose::Tests {
        // `**/coverage` would also hide source code in a folder of that name.
        let tested = members.iter().filter(|member| member.script("test").is_some());
        let folders = tested.filter_map(|member| inside(package.folder, member.folder));
        draft = draft.outputs(folders.map(|path| format!("{}/coverage", globset::escape(path))));
    }
    if package.lacks_dependencies() || members.iter().any(Package::lacks_dependencies) {
        draft = draft.lacks(format!(
            "the dependencies are not installed (`{} install`)",
            package.manager.program()
        ));
    }
    findings.add(package.folder, draft);
}

fn reject(findings: &mut Findings, package: &Package, rejection: &Rejection) {
    findings.leave_out(
        package.folder,
        &format!("the script `{}`", rejection.script),
        rejection.reason,
    );
}
