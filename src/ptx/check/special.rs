//! The special registers that PTX predefines.

use super::scope::Symbol;
use crate::ptx::isa::Modifier::{self, B32, Pred, U32, U64};
use crate::ptx::isa::Requirement;

/// The names, their type and lanes, and the least architecture and version.
const REGISTERS: &[(&[&str], Modifier, u32, u8, u8)] = &[
    (&["%tid", "%ntid", "%ctaid", "%nctaid"], U32, 4, 0, 0),
    (&["%clock"], U32, 1, 0, 0),
    (&["%gridid"], U64, 1, 0, 0),
    (&["%laneid", "%warpid", "%smid", "%pm0", "%pm1", "%pm2", "%pm3"], U32, 1, 0, 13),
    (&["%nwarpid", "%nsmid", "%lanemask_eq", "%lanemask_le"], U32, 1, 20, 20),
    (&["%lanemask_lt", "%lanemask_ge", "%lanemask_gt"], U32, 1, 20, 20),
    (&["%clock64"], U64, 1, 20, 20),
    (&["%pm4", "%pm5", "%pm6", "%pm7"], U32, 1, 20, 30),
    (&["%globaltimer"], U64, 1, 30, 31),
    (&["%globaltimer_lo", "%globaltimer_hi"], U32, 1, 30, 31),
    (&["%pm0_64", "%pm1_64", "%pm2_64", "%pm3_64"], U64, 1, 50, 40),
    (&["%pm4_64", "%pm5_64", "%pm6_64", "%pm7_64"], U64, 1, 50, 40),
    (&["%total_smem_size", "%dynamic_smem_size"], U32, 1, 20, 41),
    (&["%clock_hi"], U32, 1, 20, 50),
    (&["%reserved_smem_offset_begin", "%reserved_smem_offset_end"], B32, 1, 80, 76),
    (&["%reserved_smem_offset_cap"], B32, 1, 80, 76),
    (&["%reserved_smem_offset_0", "%reserved_smem_offset_1"], B32, 1, 80, 76),
    (&["%clusterid", "%nclusterid", "%cluster_ctaid", "%cluster_nctaid"], U32, 4, 90, 78),
    (&["%cluster_ctarank", "%cluster_nctarank"], U32, 1, 90, 78),
    (&["%is_explicit_cluster"], Pred, 1, 90, 78),
    (&["%current_graph_exec"], U64, 1, 50, 80),
    (&["%aggr_smem_size"], U32, 1, 90, 81),
];

const ENVIRONMENT_REGISTERS: u8 = 32;

pub(super) fn lookup(name: &str) -> Option<Symbol> {
    if let Some(index) = name.strip_prefix("%envreg") {
        let exists = index.parse::<u8>().is_ok_and(|index| index < ENVIRONMENT_REGISTERS);
        return exists.then_some(Symbol::Special(B32, 1, Requirement::since(0, 21)));
    }
    let &(_, ty, lanes, sm, ptx) = REGISTERS.iter().find(|row| row.0.contains(&name))?;
    Some(Symbol::Special(ty, lanes, Requirement::since(sm, ptx)))
}

/// Whether old code may read the low bits of the register, which was narrower once.
pub(super) fn was_narrower(name: &str) -> bool {
    REGISTERS[0].0.contains(&name) || name == "%gridid"
}

pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
    REGISTERS.iter().flat_map(|row| row.0).copied()
}
