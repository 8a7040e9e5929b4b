//! `ptx::extract`.

use ptxmc::ptx::extract;

use crate::containers::{self, fat_binary};

#[test]
fn every_container_and_compression_gives_the_text() {
    for file in containers::all() {
        let entries = extract(&file).unwrap();
        assert_eq!(
            entries.iter().map(|e| e.target()).collect::<Vec<_>>(),
            ["sm_75", "sm_90a", "sm_100f"]
        );
        assert!(entries.iter().all(|entry| entry.module().unwrap().as_str() == ".version 8.0\n"));
    }
}

#[test]
fn damage_is_an_error_or_harmless() {
    let file = fat_binary();
    for at in 0..file.len() {
        assert!(extract(&file[..at]).is_err());
        let mut damaged = file.clone();
        damaged[at] = 0xff;
        let modules =
            extract(&damaged).unwrap_or_default().into_iter().filter_map(|e| e.module().ok());
        assert!(modules.count() <= 3);
    }
}
