//! A wrong attribute is an error at the right span. `TRYBUILD=overwrite` renews the snapshots.

use crate::support::{Sandbox, WORKSPACE};

#[test]
fn wrong_attributes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_errors/*.rs");
}

/// The words are rustc's own and change between releases, so this has no snapshot.
#[test]
fn a_plain_test_beside_main_does_not_vanish() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(env!("CARGO"), "build --workspace --test plain-unadopted");
    command.current_dir(WORKSPACE);
    sandbox
        .start(command)
        .wait()
        .exits(101)
        .says("E0659")
        .says("suites/plain.rs");
}
