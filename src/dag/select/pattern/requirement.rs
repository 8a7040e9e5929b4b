//! The targets and options that a pattern needs. LLVM: `CheckPatternPredicate`.

use crate::Error;
use crate::dag::Env;
use crate::target::{PtxVersion, Sm, Target};

bitflags::bitflags! {
    /// The options and function attributes that patterns depend on.
    #[derive(Clone, Copy, PartialEq)]
    pub(super) struct Switches: u8 {
        const FTZ = 1;
        const OPTIMIZE = 1 << 1;
        const NO_F16_MATH = 1 << 2;
        const NO_F32X2 = 1 << 3;
        const MAD_WIDE = 1 << 4;
        const RSQRT_APPROX = 1 << 5;
    }
}

impl Switches {
    fn of(env: &Env) -> Self {
        let mut switches = Self::empty();
        switches.set(Self::FTZ, env.f32_ftz);
        switches.set(Self::OPTIMIZE, env.optimizes());
        switches.set(Self::NO_F16_MATH, env.flags.no_f16_math);
        switches.set(Self::NO_F32X2, env.flags.no_f32x2);
        switches.set(Self::MAD_WIDE, env.flags.mad_wide_opt);
        switches.set(Self::RSQRT_APPROX, env.flags.rsqrt_approx_opt);
        switches
    }
}

/// The switches that must be on, those that must be off, and for each of [`Sm::ALL`] the first
/// and the last PTX version that will do; zeros if none will.
pub(super) struct Requirement(pub Switches, pub Switches, pub [(u8, u8); Sm::ALL.len()]);

impl Requirement {
    #[inline]
    pub(super) fn holds(&self, env: &Env) -> bool {
        self.switches_hold(env) && self.allows(env.sm_index.into(), env.target.ptx())
    }

    fn switches_hold(&self, env: &Env) -> bool {
        let asked = self.0 | self.1;
        asked.is_empty() || Switches::of(env) & asked == self.0
    }

    #[inline]
    fn allows(&self, sm_index: usize, ptx: PtxVersion) -> bool {
        let (first, last) = self.2[sm_index];
        (first.into()..=last.into()).contains(&ptx.number())
    }
}

/// Each architecture that meets one of `requirements`, with the oldest PTX version that does.
pub(super) fn least_targets(requirements: &[&Requirement]) -> Vec<Target> {
    let least = |&sm: &Sm| {
        let mut versions =
            PtxVersion::all().filter(|&ptx| requirements.iter().any(|r| r.allows(sm.index(), ptx)));
        versions.find_map(|ptx| Target::new(sm).with_ptx(ptx).ok())
    };
    Sm::ALL.iter().filter_map(least).collect()
}

/// The error for `what`, whose patterns need one of `requirements`.
pub(super) fn unmet<'a>(
    what: &str,
    requirements: impl Iterator<Item = &'a Requirement>,
    env: &Env,
) -> Error {
    let (requirements, excluded): (Vec<_>, Vec<_>) =
        requirements.partition(|r| r.switches_hold(env));
    let targets = least_targets(&requirements);
    let Some(first) = targets.first() else {
        let reason = if excluded.is_empty() { "operands" } else { "options" };
        return Error::unsupported(format!("no PTX instruction does {what} with these {reason}"));
    };
    let (sm, ptx) = (env.target.sm(), env.target.ptx());
    let nearest =
        targets.iter().find(|target| target.sm() >= sm).unwrap_or(&targets[targets.len() - 1]);
    let needed = if targets.len() == Sm::ALL.len() - first.sm().index() {
        format!("{} or later and PTX {} or later", first.sm(), first.ptx())
    } else {
        let names: Vec<_> = targets.iter().map(|target| target.sm().to_string()).collect();
        format!("one of {}, and for {} PTX {}", names.join(", "), nearest.sm(), nearest.ptx())
    };
    Error::unsupported(format!("{what} needs {needed}; the target is {sm} with PTX {ptx}"))
        .help(format!("try -mcpu={} -mattr=+ptx{}", nearest.sm(), nearest.ptx().number()))
}
