//! What the commands share: failures, reading, and writing that is all or nothing.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::contents::Contents;

pub type Outcome<T = ()> = Result<T, Failure>;

/// Why a command stops.
#[derive(Debug)]
pub enum Failure {
    /// Exit 1, with a finished diagnostic.
    Input(String),
    /// Exit 1. The command has already said why, as when it finds a difference.
    Reported,
    /// Exit 2, with the command's usage.
    Usage(String),
    /// Exit 2.
    Io(String),
    /// Whoever reads standard output has seen enough, which is no error.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }
}

/// The contents of a file, or of standard input.
pub struct Input {
    /// As diagnostics show it.
    pub name: String,
    pub bytes: Contents,
}

impl Input {
    /// Reads `path`; `-` is standard input.
    pub fn read(path: &str) -> Outcome<Self> {
        let (name, read) = if path == "-" {
            ("<stdin>", Contents::of_stream(&mut io::stdin()))
        } else {
            (path, Contents::of_file(path))
        };
        let bytes = read.map_err(|error| Failure::Io(format!("cannot read {name}: {error}")))?;
        Ok(Self { name: name.into(), bytes })
    }

    /// A diagnostic about this input, with its place and an excerpt.
    pub fn render(&self, diagnostic: &ptxmc::Error) -> String {
        diagnostic.render(&self.name, &self.bytes)
    }

    pub fn reject(&self, error: &ptxmc::Error) -> Failure {
        Failure::Input(self.render(error))
    }
}

/// Writes to standard output.
pub fn print(text: impl AsRef<[u8]>) -> Outcome {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()).map_err(|e| match e.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::Io(format!("cannot write to standard output: {e}")),
    })
}

/// Writes a line to standard error. If that fails there is nobody left to tell.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Writes `path`; `-` is standard output. A file is replaced whole or not at all.
pub fn write(path: &str, bytes: &[u8]) -> Outcome {
    if path == "-" {
        return print(bytes);
    }
    replace(Path::new(path), bytes).map_err(|e| Failure::Io(format!("cannot write {path}: {e}")))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // Devices and pipes cannot be renamed over, and a link is to keep pointing at its file.
    let path = match &existing {
        Some(metadata) if !metadata.is_file() => return fs::write(path, bytes),
        Some(_) => fs::canonicalize(path)?,
        None => path.to_owned(),
    };
    let partial = path.with_file_name(format!(".ptxmc-{}.tmp", std::process::id()));
    let mut file = fs::File::create_new(&partial)?;
    let written = file
        .write_all(bytes)
        .and_then(|()| existing.map_or(Ok(()), |old| file.set_permissions(old.permissions())));
    drop(file);
    written.and_then(|()| fs::rename(&partial, &path)).inspect_err(|_| {
        // The first error is the one to report.
        let _ = fs::remove_file(&partial);
    })
}
