//! `go test`.

use crate::Role;
use crate::request::Asking;

/// `GOFLAGS=-json` would also reach `go vet`, which then exits with 0 whatever it finds. Hence a shim.
pub fn ask(asking: &mut Asking) {
    if asking.trail.names(&["go"]) || asking.has_file(|name| name == "go.mod") {
        asking.add_shim("go", include_str!("../helpers/go.sh"));
    }
}

/// `TestMain` can only stand in such a file too.
pub fn role(path: &str) -> Option<Role> {
    if path.ends_with("_test.go") { Some(Role::Test) } else { None }
}
