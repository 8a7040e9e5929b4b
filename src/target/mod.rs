//! The GPU that code is compiled for: its architecture, PTX version and pointer widths.
//!
//! Names and defaults are those of `llc` 22.
//!
//! ```
//! use ptxmc::target::Target;
//!
//! let target = Target::from_cpu_and_features("sm_90a", "+ptx86")?;
//! assert_eq!((target.sm().number(), target.ptx().number()), (90, 86));
//! # Ok::<(), ptxmc::Error>(())
//! ```

mod version;

pub use version::{PtxVersion, Sm, SmSuffix};

use crate::{Error, Result};

/// An architecture with a PTX version that supports it, and the widths of pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    cpu: Sm,
    sm: Sm,
    ptx: PtxVersion,
    is_64_bit: bool,
    short_pointers: bool,
}

impl Default for Target {
    fn default() -> Self {
        Self::new(Sm::DEFAULT)
    }
}

impl Target {
    /// A 64-bit target with the oldest PTX version that supports `sm`.
    pub fn new(sm: Sm) -> Self {
        Self { cpu: sm, sm, ptx: sm.least_ptx(), is_64_bit: true, short_pointers: false }
    }

    /// The target that `-mcpu=CPU -mattr=FEATURES` name. Either may be empty.
    ///
    /// Of the `+ptxNN` features that no later `-ptxNN` takes back, the highest wins.
    pub fn from_cpu_and_features(cpu: &str, features: &str) -> Result<Self> {
        let cpu = if cpu.is_empty() { Sm::DEFAULT } else { cpu.parse()? };
        let (mut sms, mut versions) = (vec![cpu], Vec::new());
        for feature in features.split(',').filter(|feature| !feature.is_empty()) {
            let enable = !feature.starts_with('-');
            let name = feature.strip_prefix(['+', '-']).unwrap_or(feature);
            if name.starts_with("sm_") {
                toggle(&mut sms, name.parse()?, enable);
            } else if name.starts_with("ptx") {
                toggle(&mut versions, name.parse()?, enable);
            } else {
                return Err(Error::invalid(format!("unknown target feature `{feature}`"))
                    .help("features are spelled like `+ptx80`"));
            }
        }
        let target = Self { cpu, ..Self::new(sms.into_iter().max().unwrap_or(Sm::DEFAULT)) };
        versions.into_iter().max().map_or(Ok(target), |ptx| target.with_ptx(ptx))
    }

    /// The same target with another PTX version, which must know the architecture.
    pub fn with_ptx(self, ptx: PtxVersion) -> Result<Self> {
        let least = self.sm.least_ptx();
        if ptx < least {
            let message = format!("PTX version {ptx} does not support target `{}`", self.sm);
            return Err(Error::invalid(message).help(format!("it needs PTX {least} or later")));
        }
        Ok(Self { ptx, ..self })
    }

    /// The same target with 64-bit (`nvptx64`) or 32-bit (`nvptx`) addresses.
    #[must_use]
    pub fn with_64_bit(self, is_64_bit: bool) -> Self {
        Self { is_64_bit, ..self }
    }

    /// The same target with or without 32-bit shared, constant and local pointers.
    #[must_use]
    pub fn with_short_pointers(self, short_pointers: bool) -> Self {
        Self { short_pointers, ..self }
    }

    /// The architecture whose instructions may be used.
    pub fn sm(self) -> Sm {
        self.sm
    }

    /// The architecture that `.target` names: [`Self::sm`], unless a `+sm_NN` feature raised that.
    pub fn cpu(self) -> Sm {
        self.cpu
    }

    /// The PTX version.
    pub fn ptx(self) -> PtxVersion {
        self.ptx
    }

    /// Whether generic addresses have 64 bits.
    pub fn is_64_bit(self) -> bool {
        self.is_64_bit
    }

    /// Whether shared, constant and local pointers have 32 bits on a 64-bit target.
    pub fn short_pointers(self) -> bool {
        self.short_pointers
    }

    /// Whether the target is at least `sm_{sm}` and PTX `ptx`, as in `has(80, 70)`.
    pub fn has(self, sm: u32, ptx: u32) -> bool {
        self.sm.number() >= sm && self.ptx.number() >= ptx
    }

    /// The width of a pointer into one of LLVM's numbered address spaces.
    pub fn pointer_bits(self, address_space: u32) -> u32 {
        match address_space {
            _ if !self.is_64_bit => 32,
            // Tensor memory.
            6 => 32,
            // Shared, constant, local and cluster-shared memory.
            3 | 4 | 5 | 7 if self.short_pointers => 32,
            _ => 64,
        }
    }
}

fn toggle<T: PartialEq>(enabled: &mut Vec<T>, feature: T, enable: bool) {
    enabled.retain(|other| *other != feature);
    if enable {
        enabled.push(feature);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(cpu: &str, features: &str) -> String {
        match Target::from_cpu_and_features(cpu, features) {
            Ok(target) => format!("{} {} {}", target.cpu(), target.sm(), target.ptx()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn defaults_and_features_follow_llc() {
        assert_eq!(describe("", ""), "sm_30 sm_30 3.2");
        assert_eq!(describe("sm_90a", ""), "sm_90a sm_90a 8.0");
        assert_eq!(describe("sm_100f", ""), "sm_100f sm_100f 8.8");
        assert_eq!(describe("sm_70", "+ptx80,+ptx70,-ptx80"), "sm_70 sm_70 7.0");
        assert_eq!(describe("sm_70", "+ptx80,+ptx70,+sm_90"), "sm_70 sm_90 8.0");
    }

    #[test]
    fn impossible_targets_are_explained() {
        assert!(describe("sm_90", "+ptx60").contains("needs PTX 7.8"));
        assert!(describe("sm_80a", "").contains("unknown architecture `sm_80a`"));
        assert!(describe("sm_80", "+ptx79").contains("unknown PTX version `ptx79`"));
        assert!(describe("sm_80", "+avx").contains("unknown target feature `+avx`"));
    }

    #[test]
    fn pointer_widths_depend_on_the_address_space() {
        let widths = |target: Target| [0, 1, 3, 5, 6].map(|space| target.pointer_bits(space));
        assert_eq!(widths(Target::default()), [64, 64, 64, 64, 32]);
        assert_eq!(widths(Target::default().with_short_pointers(true)), [64, 64, 32, 32, 32]);
        assert_eq!(widths(Target::default().with_64_bit(false)), [32; 5]);
    }
}
