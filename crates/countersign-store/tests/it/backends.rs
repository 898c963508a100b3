use countersign_store::{FileStore, MemoryStore, conformance};

#[test]
fn the_memory_store_conforms() {
    conformance::run(MemoryStore::new);
}

#[test]
fn the_file_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let mut roots = (0..).map(|n| format!("{}/my stores/{n}", folder.path().display()));
    conformance::run(|| FileStore::open(roots.next().unwrap()).unwrap());
}
