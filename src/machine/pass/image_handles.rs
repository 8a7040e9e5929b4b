//! Names a texture, surface or sampler directly where its handle is known.
//! LLVM: `NVPTXReplaceImageHandles`.

use super::Context;
use crate::ir::{Intrinsic, Nvvm};
use crate::machine::def_use::DefUse;
use crate::machine::{Inst, MachineFunction, Op, Operand, Symbol};
use crate::mc::{Opcode, OpcodeFlags};

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    // Only OpenCL's driver binds an image to the parameter itself.
    let names_params = context.options.is_opencl();
    let names_global = |callee| callee == Intrinsic::Nvvm(Nvvm::texsurf_handle_internal);
    if !names_params && !context.f.may_call(names_global) {
        return;
    }
    let mut index = DefUse::take(mf);
    let mut bypassed = Vec::new();
    mf.edit_insts(|mf, inst| {
        let flags = mf.flags(inst);
        let kinds =
            OpcodeFlags::SURFACE_LOAD | OpcodeFlags::SURFACE_STORE | OpcodeFlags::IMAGE_QUERY;
        let handles = if flags.contains(OpcodeFlags::TEXTURE) {
            if flags.contains(OpcodeFlags::UNIFIED_TEXTURE) { 1 } else { 2 }
        } else {
            usize::from(flags.intersects(kinds))
        };
        // The handles come right after the results: the image, and then the sampler.
        for handle in 0..handles {
            let position = mf.defs(inst).count() + handle;
            if let Some((global, chain)) = origin(mf, &index, mf.operands(inst)[position])
                && (names_params || matches!(global, Operand::Global(_)))
                && let Some(opcode) = direct_form(mf[inst].op, handles - handle)
            {
                mf[inst].op = Op::Ptx(opcode);
                index.set_operand(mf, inst, position, global);
                bypassed.extend(chain);
            }
        }
    });
    for inst in bypassed {
        if index.users(mf.result(inst)).is_empty() {
            index.erase(mf, inst);
        }
    }
}

/// The global or the parameter that a handle comes from, and the instructions on the way back to it.
fn origin(
    mf: &MachineFunction,
    index: &DefUse,
    mut handle: Operand,
) -> Option<(Operand, Vec<Inst>)> {
    let mut chain = Vec::new();
    while chain.len() < mf.inst_count() {
        let def = index.def(handle.as_use()?)?;
        chain.push(def);
        handle = *mf.operands(def).get(1)?;
        match mf[def].op {
            Op::Ptx(Opcode::texsurf_handles) => return Some((handle, chain)),
            Op::Ptx(Opcode::LD_i64) => {
                let is_param = |operand: &_| matches!(operand, Operand::Symbol(Symbol::Param(_)));
                return Some((mf.operands(def).iter().copied().find(is_param)?, chain));
            }
            Op::Copy | Op::Ptx(Opcode::nvvm_move_i64) => {}
            _ => break,
        }
    }
    None
}

/// An opcode's name ends with a letter for each handle: `R` in a register, `I` named directly.
fn direct_form(op: Op, letters_from_end: usize) -> Option<Opcode> {
    let Op::Ptx(opcode) = op else { return None };
    let mut name = opcode.name().to_owned();
    let letter = name.len() - letters_from_end;
    name.replace_range(letter..=letter, "I");
    opcode.tables().opcode(&name)
}
