//! Inline assembly. LLVM: `visitInlineAsm`.
//!
//! The copies into its input registers, the statement and the copies out are glued together.

use smallvec::SmallVec;

use super::{Builder, Values, register_class};
use crate::dag::{Op, Payload, Value, Vt};
use crate::ir::{self, Attr, AttrSlot, InstId};
use crate::machine::{self, AsmOperand, Operand, VReg};
use crate::num::ApInt;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    Output,
    Clobber,
}

/// One of the comma-separated constraints.
struct Constraint<'a> {
    role: Role,
    /// The operand is a pointer to the value.
    is_indirect: bool,
    is_early_clobber: bool,
    /// The letters that say where the value may be, or the number of an output.
    codes: &'a str,
}

impl Constraint<'_> {
    fn parse(text: &str) -> Constraint<'_> {
        let codes = text.trim_start_matches(['~', '=', '*', '&', '%']);
        let prefix = &text[..text.len() - codes.len()];
        let role = match prefix.as_bytes() {
            [b'~', ..] => Role::Clobber,
            [b'=', ..] => Role::Output,
            _ => Role::Input,
        };
        Constraint {
            role,
            is_indirect: prefix.contains('*'),
            is_early_clobber: prefix.contains('&'),
            codes,
        }
    }

    fn allows(&self, letters: &[char]) -> bool {
        !self.codes.starts_with('{') && self.codes.contains(letters)
    }

    fn is_memory(&self) -> bool {
        self.codes == "{memory}" || self.allows(&['m', 'o', 'V'])
    }

    /// The integer type of the registers that it allows for a `value`.
    fn register_vt(&self, value: Vt) -> Result<Vt> {
        let letters = self.codes.chars().take_while(|&letter| letter != '{');
        let vt = letters.into_iter().find_map(|letter| match letter {
            'b' => Some(Vt::I1),
            'c' | 'h' => Some(Vt::I16),
            'r' | 'f' => Some(Vt::I32),
            'l' | 'N' | 'd' => Some(Vt::I64),
            'q' => Some(Vt::I128),
            'X' if value.bits() <= 32 => Some(Vt::I32),
            _ => None,
        });
        vt.ok_or_else(|| {
            Error::invalid(format!(
                "this operand does not fit the inline asm constraint `{}`",
                self.codes
            ))
            .help("registers are `b`, `h`, `r`, `f`, `l`, `d` and `q`; `n` takes a constant")
        })
    }
}

/// A register that the statement writes.
#[derive(Clone, Copy)]
struct Output {
    reg: VReg,
    register_vt: Vt,
    vt: Vt,
    /// Where to store it, if it is not a result of the call.
    pointer: Option<ir::Value>,
}

/// The statement under construction.
struct Statement {
    asm: machine::InlineAsm,
    chain: Value,
    glue: Option<Value>,
    operands: Values,
    /// An entry for each `$N`.
    outputs: SmallVec<[Option<Output>; 8]>,
}

impl Builder<'_> {
    pub(super) fn inline_asm(
        &mut self,
        inst: InstId,
        asm: &ir::InlineAsm,
    ) -> Result<Option<Value>> {
        let (f, at) = (self.f, self.at);
        let texts = f.cx[asm.constraints].split(',').filter(|text| !text.is_empty());
        let constraints: SmallVec<[Constraint; 8]> = texts.map(Constraint::parse).collect();
        let args = f.body.call_args(inst);
        args.iter().for_each(|&arg| drop(self.members(arg)));
        let touches =
            |skipped: Role| constraints.iter().any(|c| c.is_memory() && c.role != skipped);
        let has_effects =
            asm.side_effects || constraints.iter().any(|c| c.is_indirect || c.is_memory());
        let mut statement = Statement {
            asm: machine::InlineAsm {
                text: f.cx[asm.text].to_owned(),
                operands: Vec::new(),
                side_effects: asm.side_effects,
                convergent: f.call_has(inst, Attr::Convergent),
                may_load: touches(Role::Output),
                may_store: touches(Role::Input),
            },
            chain: if has_effects { self.memory_root() } else { self.dag.root() },
            glue: None,
            operands: Values::new(),
            outputs: SmallVec::new(),
        };
        let mut results = self.leaves(f.body[inst].ty).into_iter().map(|leaf| leaf.0);
        let slots = self.spill_memory_inputs(&mut statement, &constraints, args);
        let mut args = args.iter().copied().enumerate();
        let mismatch =
            || Error::invalid("the constraints of this inline asm do not fit its operands");
        for constraint in constraints.iter().filter(|constraint| constraint.role != Role::Clobber) {
            let (operand, output) = if constraint.role == Role::Output && !constraint.is_indirect {
                self.asm_output(
                    &mut statement,
                    constraint,
                    results.next().ok_or_else(mismatch)?,
                    None,
                )?
            } else {
                let (index, arg) = args.next().ok_or_else(mismatch)?;
                let pointee = f
                    .call_attrs(inst, AttrSlot::Param(index))
                    .find_map(|attrs| attrs.ty(Attr::ElementType));
                match pointee.filter(|_| constraint.role == Role::Output && !constraint.is_memory())
                {
                    Some(pointee) => {
                        self.asm_output(&mut statement, constraint, self.vt(pointee), Some(arg))?
                    }
                    None => {
                        let slot = slots.iter().find(|slot| slot.0 == index).map(|slot| slot.1);
                        (self.asm_input(&mut statement, constraint, arg, slot)?, None)
                    }
                }
            };
            statement.asm.operands.push(operand);
            statement.outputs.push(output);
        }
        if results.next().is_some() || args.next().is_some() {
            return Err(mismatch());
        }
        let id = self.machine.new_inline_asm(statement.asm);
        let text = self.dag.leaf(
            Op::TargetExternalSymbol,
            Vt::I64,
            Payload::Operand(Operand::InlineAsm(id)),
        );
        let mut operands = Values::from_slice(&[statement.chain, text]);
        operands.extend(statement.operands.into_iter().chain(statement.glue));
        let node = self.dag.multi(Op::InlineAsm, at, &[Vt::OTHER, Vt::GLUE], &operands);
        Ok(self.asm_results(node, statement.outputs.into_iter().flatten(), has_effects))
    }

    /// Stores the values that are wanted in memory, and gives each one's position and address.
    /// It comes first, since nothing may stand between the copies that are glued together.
    fn spill_memory_inputs(
        &mut self,
        statement: &mut Statement,
        constraints: &[Constraint],
        args: &[ir::Value],
    ) -> Vec<(usize, Value)> {
        let takes_arg = |c: &&Constraint| c.role == Role::Input || c.is_indirect;
        let mut slots = Vec::new();
        for (index, (constraint, &arg)) in
            constraints.iter().filter(takes_arg).zip(args).enumerate()
        {
            if constraint.is_memory()
                && !constraint.is_indirect
                && let [value] = self.members(arg)[..]
                && self.asm_immediate(constraint, value).is_none()
            {
                let vt = self.dag.vt(value);
                let (slot, mem) =
                    self.dag.stack_temporary(vt, vt.store_bytes().into(), vt.abi_align());
                statement.chain = self.dag.store(self.at, statement.chain, value, slot, mem);
                slots.push((index, slot));
            }
        }
        slots
    }

    /// The type of the one register that takes a `vt`.
    fn asm_register_vt(&self, constraint: &Constraint, vt: Vt) -> Result<Vt> {
        let register = constraint.register_vt(vt)?;
        if register == Vt::I128 && self.dag.env.target.sm().number() < 70 {
            return Err(Error::unsupported("inline asm with 128-bit operands needs sm_70"));
        }
        let is_one_register = vt.bits() == register.bits() || self.dag.env.num_registers(vt) == 1;
        if vt == Vt::OTHER || !is_one_register || vt.is_vector() && vt.bits() != register.bits() {
            let codes = constraint.codes;
            return Err(Error::invalid(format!(
                "a `{vt:?}` does not fit the inline asm constraint `{codes}`"
            )));
        }
        Ok(register)
    }

    fn asm_output(
        &mut self,
        statement: &mut Statement,
        constraint: &Constraint,
        vt: Vt,
        pointer: Option<ir::Value>,
    ) -> Result<(AsmOperand, Option<Output>)> {
        let register_vt = self.asm_register_vt(constraint, vt)?;
        let reg = self.machine.new_vreg(register_class(register_vt));
        statement.operands.push(self.dag.register(reg, register_vt));
        let operand = AsmOperand::Output { early_clobber: constraint.is_early_clobber };
        Ok((operand, Some(Output { reg, register_vt, vt, pointer })))
    }

    fn asm_input(
        &mut self,
        statement: &mut Statement,
        constraint: &Constraint,
        arg: ir::Value,
        slot: Option<Value>,
    ) -> Result<AsmOperand> {
        let [value] = self.members(arg)[..] else {
            return Err(Error::unsupported("an operand of inline asm must hold exactly one value"));
        };
        let vt = self.dag.vt(value);
        if let Some(immediate) = self.asm_immediate(constraint, value) {
            statement.operands.push(immediate);
            return Ok(AsmOperand::Input);
        }
        if constraint.is_memory() {
            // Selection turns the address and this mark into a base and an offset.
            statement.operands.extend([slot.unwrap_or(value), self.dag.value_type(Vt::OTHER)]);
            return Ok(AsmOperand::Memory);
        }
        let (operand, register_vt) = match constraint.codes.parse::<u32>() {
            Ok(number) => {
                let output = statement.outputs.get(number as usize).copied().flatten();
                let output = output.filter(|output| {
                    self.dag.env.register_vt(vt).bits() <= output.register_vt.bits()
                });
                let message = || {
                    format!(
                        "this operand cannot share a register with `${number}` of the inline asm"
                    )
                };
                (
                    AsmOperand::Tied(number),
                    output.ok_or_else(|| Error::invalid(message()))?.register_vt,
                )
            }
            Err(_) => (AsmOperand::Input, self.asm_register_vt(constraint, vt)?),
        };
        let reg = self.machine.new_vreg(register_class(register_vt));
        let mut parts = Values::new();
        self.split(value, 1, register_vt, Op::AnyExtend, &mut parts);
        let register = self.dag.register(reg, register_vt);
        let mut operands = Values::from_slice(&[statement.chain, register, parts[0]]);
        operands.extend(statement.glue);
        statement.chain = self.dag.multi(Op::CopyToReg, self.at, &[Vt::OTHER, Vt::GLUE], &operands);
        statement.glue = Some(statement.chain.result(1));
        statement.operands.push(register);
        Ok(operand)
    }

    fn asm_immediate(&mut self, constraint: &Constraint, value: Value) -> Option<Value> {
        if let Some(constant) =
            self.dag.const_i64(value).filter(|_| constraint.allows(&['n', 'i', 'X']))
        {
            return Some(self.dag.int_leaf(
                Op::TargetConstant,
                ApInt::from_i64(64, constant),
                false,
            ));
        }
        (self.dag.op(value) == Op::GlobalAddress && constraint.allows(&['i', 's', 'X'])).then(
            || self.dag.leaf(Op::TargetGlobalAddress, self.dag.vt(value), self.dag.payload(value)),
        )
    }

    fn asm_results(
        &mut self,
        node: Value,
        outputs: impl Iterator<Item = Output>,
        has_effects: bool,
    ) -> Option<Value> {
        let (mut chain, mut glue) = (node, node.result(1));
        let (mut results, mut stored) = (Values::new(), Vec::new());
        for output in outputs {
            let register = self.dag.register(output.reg, output.register_vt);
            let vts = [output.register_vt, Vt::OTHER, Vt::GLUE];
            let copy = self.dag.multi(Op::CopyFromReg, self.at, &vts, &[chain, register, glue]);
            (chain, glue) = (copy.result(1), copy.result(2));
            let value = self.join(&[copy], output.vt, None);
            match output.pointer {
                Some(pointer) => stored.push((value, pointer)),
                None => results.push(value),
            }
        }
        if !stored.is_empty() {
            let store = |(value, pointer)| {
                let (vt, address) = (self.dag.vt(value), self.value(pointer));
                let mem = self.mem_at(pointer, vt, vt.abi_align());
                self.dag.store(self.at, chain, value, address, mem)
            };
            let stores: Values = stored.into_iter().map(store).collect();
            chain = self.dag.token_factor(self.at, &stores);
        }
        if has_effects || results.is_empty() {
            self.dag.set_root(chain);
        }
        self.merge(&results)
    }
}
