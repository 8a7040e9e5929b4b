//! What the commands print, and how they exit.

use std::fs;
use std::process::Command;

use crate::{MISTAKES, TOUR};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("tour.ptx"), TOUR).unwrap();
        fs::write(folder.path().join("bad.ptx"), MISTAKES).unwrap();
        fs::write(folder.path().join("renumbered.ptx"), TOUR.replace("%r3", "%r0")).unwrap();
        fs::write(folder.path().join("k.fatbin"), crate::containers::fat_binary()).unwrap();
        Self(folder)
    }

    /// Runs a command, and expects an exit status and a piece of either output.
    #[track_caller]
    fn expect(&self, arguments: &str, status: i32, piece: &str) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ptxmc"));
        let output = command.current_dir(&self.0).args(arguments.split(' ')).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(status) && text.contains(piece),
            "{}\n{text}",
            output.status
        );
    }
}

#[test]
fn check() {
    let folder = Folder::new();
    folder.expect("check tour.ptx", 0, "");
    folder.expect("check bad.ptx tour.ptx", 1, "bad.ptx:7:14");
    folder.expect("check --max-errors=1 bad.ptx", 1, "more not shown");
    folder.expect("check absent.ptx", 2, "cannot read absent.ptx");
    folder.expect("check", 2, "no file given");
}

#[test]
fn fmt() {
    let folder = Folder::new();
    folder.expect("fmt tour.ptx", 0, "\n.target sm_90a, debug\n");
    folder.expect("fmt --check tour.ptx", 1, "tour.ptx is not formatted");
    folder.expect("fmt --write bad.ptx tour.ptx", 1, "this expression has no value");
    folder.expect("fmt --check tour.ptx", 0, "");
    assert_eq!(fs::read_to_string(folder.0.path().join("bad.ptx")).unwrap(), MISTAKES);
}

#[test]
fn diff() {
    let folder = Folder::new();
    folder.expect("diff tour.ptx tour.ptx", 0, "");
    folder.expect("diff tour.ptx renumbered.ptx", 1, "tour: numbering (15 -> 15 instructions)");
    folder.expect("diff --color always tour.ptx renumbered.ptx", 1, "\x1b[32m+    39  vadd");
    folder.expect(
        "diff --ignore-layout --json tour.ptx renumbered.ptx",
        1,
        r#""class":"numbering""#,
    );
    folder.expect("diff --ignore-numbering --json tour.ptx renumbered.ptx", 0, r#""equal":true"#);
    folder.expect("diff tour.ptx", 2, "expected two files");
}

#[test]
fn isa() {
    let folder = Folder::new();
    folder.expect(
        "isa bmsk",
        0,
        "bmsk.(clamp|wrap).b32 out b32, b32, b32\n    needs    sm_70, PTX 7.6",
    );
    folder.expect("isa ld.global.nc", 0, "sm_80, PTX 7.4 for .L2::cache_hint");
    folder.expect("isa tcgen05", 0, "tcgen05.mma");
    folder.expect("isa nothing", 1, "nothing is called `nothing`");
}

#[test]
fn extract() {
    let folder = Folder::new();
    folder.expect("extract --list k.fatbin", 0, "1\tsm_75\n2\tsm_90a\n3\tsm_100f\n");
    folder.expect("extract --sm sm_90a k.fatbin", 0, ".version 8.0\n");
    folder.expect("extract --sm sm_80 k.fatbin", 1, "sm_100f, sm_75, sm_90a");
    folder.expect("extract tour.ptx", 1, "not a fat binary");
}
