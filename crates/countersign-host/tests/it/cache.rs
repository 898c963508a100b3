use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use countersign_contract::Digest;
use countersign_engine::host::work::{CacheUse, WorkFolders};
use countersign_host::LocalFolders;

use crate::support::{Tree, eventually};
use crate::work::Patterns;

fn new_host(tree: &Tree) -> LocalFolders {
    LocalFolders::new(Some(tree.at("store")))
}

/// A tree with the one file `a`, and the cache file that knows it.
fn cached() -> (Tree, PathBuf) {
    let tree = Tree::with(&["store/run", "a"]);
    eventually("the cache is written", || {
        tree.scan_on(&new_host(&tree));
        tree.at("store/.cache").exists()
    });
    let file = tree.at("store/.cache").read_dir().unwrap().next().unwrap().unwrap().path();
    (tree, file)
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed() {
    let (tree, _) = cached();
    let host = new_host(&tree);
    let modified = tree.at("a").metadata().unwrap().modified().unwrap();
    // Each edit follows a scan at once, so many fall within one tick of the clock.
    for letter in 'b'..='z' {
        tree.scan_on(&host);
        tree.write("a", letter.to_string());
        File::open(tree.at("a")).unwrap().set_modified(modified).unwrap();
        for host in [&new_host(&tree), &host] {
            assert_eq!(tree.scan_on(host).files["a"], Digest::of(format!("file\0{letter}")));
        }
    }
}

#[test]
fn a_sound_cache_is_used_and_a_damaged_one_is_not() {
    let (tree, file) = cached();
    let digest = || tree.read_on(&new_host(&tree)).files["a"];
    let (truth, sound) = (digest(), fs::read(&file).unwrap());
    for at in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped, &sound[..at]] {
            fs::write(&file, damaged).unwrap();
            assert_eq!(digest(), truth);
        }
    }
    // Only a cache that is really consulted can give a digest that the file does not have.
    let (mut wrong, seal) = (sound.clone(), sound.len() - 32);
    let entry = seal - 88;
    wrong[entry + 16..entry + 48].fill(9);
    let resealed = Digest::of(&wrong[entry..seal]);
    wrong[seal..].copy_from_slice(resealed.as_bytes());
    fs::write(&file, wrong).unwrap();
    assert_eq!(digest(), Digest::from_bytes([9; 32]));

    let folder = new_host(&tree).open(&tree.root).unwrap();
    let protected = Patterns { protected: &["a"], ..Patterns::default() };
    let start = protected.with(|coverage| folder.starting_point(coverage, None, CacheUse::Read));
    assert_eq!(start.unwrap().files.files["a"], truth, "a protected file is always read");
}

#[test]
fn the_cache_is_written_only_when_it_may_be_and_has_changed() {
    let (tree, file) = cached();
    let inode = file.metadata().unwrap().ino();
    tree.scan_on(&new_host(&tree));
    assert_eq!(file.metadata().unwrap().ino(), inode);

    fs::remove_dir_all(tree.at("store")).unwrap();
    tree.scan_on(&new_host(&tree));
    assert!(!tree.at("store").exists());

    tree.write("store/run", "");
    let host = new_host(&tree);
    tree.read_on(&host);
    assert!(!tree.at("store/.cache").exists());

    for name in ["store/.cache/digests-forgotten", "store/.cache/other"] {
        tree.write(name, "");
        File::open(tree.at(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    tree.scan_on(&host);
    assert!(file.exists() && tree.at("store/.cache/other").exists());
    assert!(!tree.at("store/.cache/digests-forgotten").exists());
}
