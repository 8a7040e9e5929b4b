//! The module model: the text, and an index of its statements.

use std::fmt;

/// A PTX module.
#[derive(Clone, Debug)]
pub struct Module {
    text: String,
}

impl Module {
    pub(super) fn unindexed(text: String) -> Self {
        Self { text }
    }

    /// The text of the module.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The bytes of the module: for one that was read and not edited, those that were read.
    pub fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl From<Module> for String {
    fn from(module: Module) -> Self {
        module.text
    }
}
