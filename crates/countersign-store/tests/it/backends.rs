use countersign_store::{FileStore, MemoryStore, SimDisk, conformance};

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

#[test]
fn the_file_store_conforms_on_the_simulated_disk() {
    conformance::run(|| FileStore::on_disk(SimDisk::new(1), "/store"));
}
