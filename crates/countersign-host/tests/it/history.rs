//! Commits, pushes and pulls in the middle of a run.

use countersign_engine::host::work::{GitHistory, GitMoveKind};

use crate::support::Tree;
use crate::work::{NOTHING, Run, file, repository};

/// Two clones of one origin, and a run in the first.
struct Team {
    ours: Tree,
    theirs: Tree,
    run: Run,
    _home: Tree,
}

impl Team {
    fn new() -> Self {
        let (first, home) = (repository(&["a", "b", "c"], ""), Tree::with(&[]));
        home.shell(&format!(
            "git clone -q --bare {} origin; git clone -q origin ours; git clone -q origin theirs
             cd ours; git commit -q --allow-empty -m earlier; git push -q; git -C ../theirs pull -q",
            first.root
        ));
        let (ours, theirs) = (Tree::existing(home.at("ours")), Tree::existing(home.at("theirs")));
        Self { run: Run::start(&ours), ours, theirs, _home: home }
    }

    fn history(&self) -> GitHistory {
        self.run.folder.history(&self.run.point.files).unwrap()
    }

    fn pulled(&self) -> Vec<String> {
        self.history().pull.map_or(Vec::new(), |pull| pull.files.into_keys().collect())
    }

    fn moves(&self) -> Vec<GitMoveKind> {
        self.history().moves.iter().map(|made| made.kind).collect()
    }
}

const THEIR_WORK: &str = "echo theirs > b; git rm -q c; git commit -qam theirs; git push -q";
const OUR_WORK: &str = "echo ours > a; git commit -qam ours";

#[test]
fn a_pull_is_upstreams_once_head_has_it() {
    let team = Team::new();
    assert_eq!(team.history(), GitHistory::default());
    team.theirs.shell(THEIR_WORK);
    team.ours.shell("git fetch -q");
    assert_eq!(team.history(), GitHistory::default());
    team.ours.shell("echo mine > a; git stash -q; git pull -q; git stash pop -q");
    let pull = team.history().pull.unwrap();
    let theirs = file("theirs\n").digest();
    assert_eq!(Vec::from_iter(pull.files), [("b".into(), Some(theirs)), ("c".into(), None)]);
    assert_eq!(team.run.folder.committed(&pull.commit, &[("b", theirs)], 99).unwrap().len(), 1);
    assert_eq!(team.moves(), []);
}

#[test]
fn our_commits_stay_ours_however_we_pull() {
    for way in ["--rebase", "--no-rebase --no-edit"] {
        let team = Team::new();
        team.theirs.shell(THEIR_WORK);
        team.ours.shell(&format!("{OUR_WORK}; git pull -q {way}"));
        assert_eq!(team.pulled(), ["b", "c"], "{way}");
        team.ours.shell("git push -q; git fetch -q");
        assert_eq!(team.pulled(), ["b", "c"], "{way}");
        assert_eq!(team.moves(), [GitMoveKind::Commit, GitMoveKind::Push], "{way}");
    }
}

#[test]
fn our_work_is_never_upstreams_whichever_way_it_comes_back() {
    for line in [
        format!("{OUR_WORK}; git push -q; git fetch -q"),
        format!("{OUR_WORK}; git push -q ../origin main; git reset -q --hard HEAD~; git pull -q"),
        format!("{OUR_WORK}; git update-ref refs/remotes/origin/main HEAD"),
        format!("{OUR_WORK}; git push -q ../origin main; git reflog expire --expire=now --all; git reset -q --hard HEAD~; git pull -q"),
        format!("{OUR_WORK}; git push -q ../origin main; git reflog delete HEAD@{{0}} main@{{0}}; git reset -q --hard HEAD~; git pull -q"),
        format!("export GIT_COMMITTER_DATE='2001-01-01 00:00'; {OUR_WORK}; git push -q; git fetch -q"),
        format!("git worktree add -q --detach ../w; cd ../w; {OUR_WORK}; git push -q origin HEAD:main; cd ../ours; git worktree remove ../w; git pull -q"),
        "echo ours > a; git add a; c=$(git commit-tree -p HEAD -m c $(git write-tree)); git push -q origin $c:main; git reset -q --hard; git pull -q".to_owned(),
        format!("git switch -qc topic; {OUR_WORK}; git push -q origin topic; cd ../theirs; git fetch -q; git merge -q --squash origin/topic; git commit -qm squashed; git push -q; cd ../ours; git switch -q main; git pull -q"),
    ] {
        let team = Team::new();
        team.ours.shell(&line);
        assert_eq!(team.run.changes(), ["~a"], "{line}");
        assert_eq!(team.pulled(), NOTHING, "{line}");
    }
}

#[test]
fn a_pulled_file_has_the_digest_of_its_checked_out_form() {
    let team = Team::new();
    team.theirs.shell(THEIR_WORK);
    team.ours.shell("git config core.autocrlf true; git pull -q");
    assert_eq!(team.history().pull.unwrap().files["b"], Some(file("theirs\r\n").digest()));
}
