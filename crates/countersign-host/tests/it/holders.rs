use std::time::Duration;
use std::{fs, thread};

use countersign_engine::host::Processes;
use countersign_host::LocalProcesses;

use crate::support::{Tree, again, eventually, given};

#[test]
fn a_holder_is_gone_once_it_is_killed_and_not_before() {
    let host = LocalProcesses::default();
    if let Some(file) = given() {
        fs::write(file, host.own_token() + "\n").unwrap();
        return thread::sleep(Duration::from_secs(60));
    }
    let tree = Tree::with(&["token"]);
    let name = "holders::a_holder_is_gone_once_it_is_killed_and_not_before";
    let mut other = again(name, tree.at("token").as_str()).spawn().unwrap();
    eventually("it has a token", || tree.text("token").ends_with('\n'));
    let token = tree.text("token").trim().to_owned();
    let was_gone = host.is_gone(&token);
    other.kill().unwrap();
    if cfg!(target_os = "linux") {
        eventually("it is gone before it is collected", || host.is_gone(&token));
    }
    other.wait().unwrap();
    assert!(!was_gone && host.is_gone(&token));
    assert!(!host.is_gone(&format!("0123456789abcdef{}", &token[16..])), "another machine's");
}

#[test]
fn a_token_is_plain_and_nonsense_is_never_gone() {
    let host = LocalProcesses::default();
    let token = host.own_token();
    assert!(token.len() < 50 && token.chars().all(|c| c.is_ascii_hexdigit() || c == '-'));
    assert!(!LocalProcesses::default().is_gone(&token));
    assert!(!host.is_gone(""));
    for rest in ["", "-0-1", "--1-1", "-4294967295-1", "-../1-1", "-self-1"] {
        assert!(!host.is_gone(&format!("{}{rest}", &token[..16])), "{rest}");
    }
    if cfg!(target_os = "linux") {
        assert!(host.is_gone(&format!("{token}1")), "its id now belongs to another process");
    }
}

#[test]
fn a_lock_has_one_holder_at_a_time() {
    let (host, tree) = (LocalProcesses::default(), Tree::with(&["folder/file"]));
    let name = tree.root.as_str();
    let lock = host.try_lock(name).unwrap();
    assert!(host.is_locked(name) && host.try_lock(name).is_none());
    drop(lock);
    assert!(!host.is_locked(name) && host.try_lock(name).is_some());

    tree.shell("ln -s folder link");
    let lock = host.try_lock_folder(&tree.at("folder")).unwrap();
    assert!(host.try_lock_folder(&tree.at("link")).is_none());
    drop(lock);
    assert!(host.try_lock_folder(&tree.at("link")).is_some());
}
