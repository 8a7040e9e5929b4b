//! Attribute groups, and the lists that are made of them.

use super::Reader;
use super::constants::wide_integer;
use super::stream::{Fields, malformed};
use crate::Result;
use crate::ir::{Attr, AttrSet, AttrValue, Attrs, MemoryEffects};
use crate::num::ApInt;

/// The slot of a group that describes a function; a result's is zero, and parameters follow.
const FUNCTION_SLOT: u64 = u32::MAX as u64;
const MAX_PARAMS: u64 = 1 << 16;

/// The keyword of each kind of attribute, by its number.
const KINDS: &str = "- align alwaysinline byval inlinehint inreg minsize naked nest noalias \
    nobuiltin nocapture noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn \
    nounwind optsize readnone readonly returned returns_twice signext alignstack ssp sspreq \
    sspstrong sret sanitize_address sanitize_thread sanitize_memory uwtable zeroext builtin cold \
    optnone inalloca nonnull jumptable dereferenceable dereferenceable_or_null convergent \
    safestack argmemonly swiftself swifterror norecurse inaccessiblememonly \
    inaccessiblemem_or_argmemonly allocsize writeonly speculatable strictfp sanitize_hwaddress \
    nocf_check optforfuzzing shadowcallstack speculative_load_hardening immarg willreturn nofree \
    nosync sanitize_memtag preallocated nomerge null_pointer_is_valid noundef byref mustprogress \
    nocallback hot noprofile vscale_range swiftasync nosanitize_coverage elementtype \
    disable_sanitizer_instrumentation nosanitize_bounds allocalign allocptr allockind \
    presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable \
    coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability initializes \
    hybrid_patchable sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext \
    nodivergencesource sanitize_type captures dead_on_return sanitize_alloc_token \
    nocreateundeforpoison";

const PLAIN: u64 = 0;
const INTEGER: u64 = 1;
const STRING: u64 = 3;
const STRING_PAIR: u64 = 4;
const MISSING_TYPE: u64 = 5;
const TYPE: u64 = 6;
const RANGE: u64 = 7;
const RANGE_LIST: u64 = 8;

impl Reader<'_> {
    pub(super) fn attr_group(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let (id, slot) = (fields.next()?, fields.next()?);
        let mut attrs = Attrs::default();
        while !fields.is_empty() {
            let encoding = fields.next()?;
            if let STRING | STRING_PAIR = encoding {
                let key = self.module.cx.symbol(&terminated(&mut fields)?);
                let value =
                    if encoding == STRING_PAIR { terminated(&mut fields)? } else { String::new() };
                attrs.set_string(key, self.module.cx.symbol(&value));
                continue;
            }
            let keyword = KINDS.split(' ').nth(fields.next()? as usize).unwrap_or_default();
            let value = self.attr_value(encoding, &mut fields)?;
            let old_effects =
                MemoryEffects::from_old_keyword(keyword).filter(|_| slot == FUNCTION_SLOT);
            match (Attr::from_keyword(keyword), value) {
                _ if let Some(effects) = old_effects => attrs.restrict_memory(effects),
                _ if keyword == "nocapture" => attrs.set(Attr::Captures, AttrValue::Int(0)),
                (Some(Attr::Memory), AttrValue::Int(bits)) => {
                    attrs.restrict_memory(self.memory_effects(bits))
                }
                (Some(Attr::UwTable), AttrValue::None) => {
                    attrs.set(Attr::UwTable, AttrValue::Int(2))
                }
                (Some(attr), value) => attrs.set(attr, value),
                (None, _) => return Err(malformed("an unknown attribute")),
            }
        }
        self.attr_groups.insert(id, (slot, self.module.cx.attr_set(attrs)));
        Ok(())
    }

    /// Kinds of memory that the writer did not know count as its "other" memory.
    fn memory_effects(&self, encoded: u64) -> MemoryEffects {
        let bits = encoded as u16;
        let knows_errno = encoded >> 56 != 0;
        let bits = if knows_errno { bits } else { bits & 0x3f | (bits & 0x30) << 2 };
        let knows_targets = self.release.is_none_or(|release| release >= 22);
        MemoryEffects(if knows_targets {
            bits
        } else {
            bits & 0xff | (bits & 0xc0) << 2 | (bits & 0xc0) << 4
        })
    }

    fn attr_value(&mut self, encoding: u64, fields: &mut Fields<'_>) -> Result<AttrValue> {
        Ok(match encoding {
            PLAIN | MISSING_TYPE => AttrValue::None,
            INTEGER => AttrValue::Int(fields.next()?),
            TYPE => AttrValue::Type(fields.pick(&self.types, "type")?),
            RANGE => {
                let [low, high] = range(fields)?.map(|bound| self.module.cx.const_apint(bound));
                AttrValue::Range(low, high)
            }
            RANGE_LIST => {
                let (count, _bits) = (fields.next()?, fields.next()?);
                AttrValue::ByteRanges(
                    (0..count)
                        .map(|_| Ok((fields.signed()?, fields.signed()?)))
                        .collect::<Result<_>>()?,
                )
            }
            _ => return Err(malformed("an attribute")),
        })
    }

    pub(super) fn attr_list(&mut self, groups: Fields<'_>) -> Result<()> {
        let mut sets = Vec::new();
        for group in groups.0 {
            let (index, set) = match self.attr_groups.get(group) {
                Some(&(FUNCTION_SLOT, set)) => (0, set),
                Some(&(slot @ ..MAX_PARAMS, set)) => (slot as usize + 1, set),
                _ => return Err(malformed("a list of attributes")),
            };
            sets.resize(sets.len().max(index + 1), AttrSet::default());
            sets[index] = set;
        }
        self.attr_lists.push(self.module.cx.attr_list(&sets));
        Ok(())
    }
}

/// A width, and two bounds of that width.
pub(super) fn range(fields: &mut Fields<'_>) -> Result<[ApInt; 2]> {
    match fields.next()? {
        bits @ 1..=64 => {
            Ok([fields.signed()?, fields.signed()?]
                .map(|bound| ApInt::from_i64(bits as u32, bound)))
        }
        bits @ 65..=0x80_0000 => {
            let lengths = fields.next()?;
            Ok([fields.take(lengths & 0xffff_ffff)?, fields.take(lengths >> 32)?]
                .map(|words| wide_integer(bits as u32, words)))
        }
        _ => Err(malformed("a range")),
    }
}

fn terminated(fields: &mut Fields<'_>) -> Result<String> {
    let len = fields.0.iter().take_while(|&&byte| byte != 0).count();
    let text = fields.take(len as u64)?.text();
    fields.next().map(|_| text)
}
