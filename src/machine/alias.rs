//! Whether two machine instructions can touch the same bytes. LLVM: `MachineInstr::mayAlias`.
//!
//! The IR's analysis is asked about their pointers, without type or scope tags. It does not know
//! that stack colouring has given several `alloca`s one place, so that is checked here.

use super::{Extent, Inst, MachineFunction};
use crate::ir::{Attachments, Func, Value};
use crate::opt::analysis::{AliasAnalysis, AliasResult, Location, underlying_objects};

pub(super) struct Aliases<'a> {
    f: Func<'a>,
    analysis: AliasAnalysis,
}

fn untagged(pointer: Value, size: Option<u64>) -> Location {
    Location { pointer, size, tags: Attachments::default() }
}

impl<'a> Aliases<'a> {
    pub(super) fn new(f: Func<'a>) -> Self {
        Self { f, analysis: AliasAnalysis::default() }
    }

    pub(super) fn may_overlap(&self, mf: &MachineFunction, a: Inst, b: Inst) -> bool {
        let (Some(a), Some(b)) = (mf.extent(a), mf.extent(b)) else { return true };
        let start = a.offset.min(b.offset);
        let reach =
            |extent: Extent| extent.offset.abs_diff(start).saturating_add(extent.size.into());
        if a.pointer == b.pointer {
            return reach(a).min(reach(b)) > a.offset.abs_diff(b.offset);
        }
        let [a, b] = [a, b].map(|extent| untagged(extent.pointer, Some(reach(extent))));
        !self.are_apart(a, b)
            || self.meets_tenant(mf, a.pointer, b)
            || self.meets_tenant(mf, b.pointer, a)
    }

    fn are_apart(&self, a: Location, b: Location) -> bool {
        self.analysis.alias(self.f, a, b) == AliasResult::No
    }

    /// Whether `other` can lie in an object that shares its place with one of `pointer`'s.
    fn meets_tenant(&self, mf: &MachineFunction, pointer: Value, other: Location) -> bool {
        let tenants =
            || mf.frame.values().filter_map(|object| Some((object.source?.into(), object.host?)));
        if tenants().next().is_none() {
            return false;
        }
        let objects = underlying_objects(self.f, pointer);
        tenants().filter(|(own, _)| objects.contains(own)).any(|(own, host)| {
            tenants().any(|(tenant, place)| {
                place == host && tenant != own && !self.are_apart(untagged(tenant, None), other)
            })
        })
    }
}
