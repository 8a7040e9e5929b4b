//! Runs ptxas and reads its verdict.

use std::process::Command;

use crate::Result;

/// One of ptxas's errors.
pub struct Complaint {
    pub line: Option<usize>,
    /// Whether ptxas stopped there.
    pub is_fatal: bool,
    pub message: String,
}

/// The errors for a module, which is assembled for its own target, or for the oldest that ptxas has.
pub fn assemble(text: &[u8]) -> Result<Vec<Complaint>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("in.ptx"), text)?;
    let output = Command::new("ptxas")
        .current_dir(&folder)
        .args(["-c", "-O0", "-arch", &architecture(&String::from_utf8_lossy(text)), "in.ptx"])
        .output()
        .map_err(|error| format!("cannot run ptxas: {error}"))?;
    if output.status.success() {
        return Ok(Vec::new());
    }
    let mut complaints: Vec<_> =
        String::from_utf8_lossy(&output.stderr).lines().filter_map(complaint).collect();
    complaints.push(Complaint { line: None, is_fatal: true, message: output.status.to_string() });
    Ok(complaints)
}

fn complaint(text: &str) -> Option<Complaint> {
    let (place, message) = text.split_once(" : ")?;
    let line = place.split_once("line ").and_then(|(_, rest)| rest.split(';').next()?.parse().ok());
    let is_fatal = place.contains("fatal");
    (is_fatal || place.contains("error")).then(|| Complaint {
        line,
        is_fatal,
        message: message.into(),
    })
}

fn architecture(text: &str) -> String {
    let directive = text.lines().find_map(|line| line.trim_start().strip_prefix(".target"));
    let mut words = directive.unwrap_or_default().split([' ', '\t', ',']);
    let own = words.find_map(|word| word.parse::<ptxmc::target::Sm>().ok());
    own.filter(|sm| sm.number() >= 75).map_or("sm_75".into(), |sm| sm.to_string())
}
