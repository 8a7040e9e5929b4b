//! One activation of a function: its registers, its control flow and its accesses to memory.

use std::collections::HashMap;

use ptxmc::ptx::isa::{Mnemonic, Modifier};
use ptxmc::ptx::{Constant, Operand, Space, Variable};

use super::memory::{JUNK, window};
use super::operation::{Kind, Operation, Type};
use super::{
    Function, MAX_STEPS, Machine, Place, Result, Step, bits_of, float, from_bytes, integer,
    truncate,
};

enum Flow<'a> {
    Next,
    Jump(&'a str),
    Return,
    Barrier,
}

/// What an activation keeps while it waits at a barrier.
#[derive(Default)]
pub struct State<'a> {
    /// A register may hold more bits than it has; each reader takes those of its type.
    registers: HashMap<&'a str, u128>,
    variables: HashMap<&'a str, Place>,
    carry: bool,
    next: usize,
    /// The top of the stack at the start of each open block.
    blocks: Vec<u64>,
}

pub struct Frame<'a, 'm> {
    pub machine: &'m mut Machine<'a>,
    pub function: &'m Function<'a>,
    pub state: &'m mut State<'a>,
}

impl<'a> Frame<'a, '_> {
    /// Runs a thread that has nobody to wait for.
    pub fn run(mut self, arguments: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        self.start(arguments)?;
        while self.run_to_barrier()? {
            if self.machine.grid.block_size != [1; 3] {
                return Err("only a kernel's own barriers are interpreted".into());
            }
        }
        let results = &self.function.signature.results;
        results.first().map_or(Ok(Vec::new()), |result| self.bytes_of(result.name))
    }

    pub fn start(&mut self, arguments: Vec<Vec<u8>>) -> Result {
        let signature = &self.function.signature;
        signature.results.iter().chain(&signature.parameters).try_for_each(|v| self.declare(v))?;
        signature
            .parameters
            .iter()
            .zip(arguments)
            .try_for_each(|(parameter, bytes)| self.fill(parameter.name, bytes))
    }

    /// Gives false if the function returns first.
    pub fn run_to_barrier(&mut self) -> Result<bool> {
        let Function { signature, steps, labels, .. } = self.function;
        while let Some(step) = steps.get(self.state.next) {
            self.state.next += 1;
            match step {
                Step::Declare(variable) => self.declare(variable)?,
                Step::Open => self.state.blocks.push(self.machine.memory.stack_top()),
                Step::Close => self
                    .machine
                    .memory
                    .unwind(self.state.blocks.pop().ok_or("a jump into a block")?),
                Step::Run(operation) => {
                    let place = |error| {
                        format!("{error}\n  at `{}` in `{}`", operation.instruction, signature.name)
                    };
                    match self.execute(operation).map_err(place)? {
                        Flow::Next => {}
                        Flow::Jump(label) => self.state.next = labels[label],
                        Flow::Return => break,
                        Flow::Barrier => return Ok(true),
                    }
                }
            }
        }
        Ok(false)
    }

    fn declare(&mut self, variable: &Variable<'a>) -> Result {
        match variable.space {
            Space::Reg => {}
            Space::Shared if self.machine.globals.contains_key(variable.name) => {}
            Space::Shared => {
                let place = self.machine.allocate(variable)?;
                self.machine.globals.insert(variable.name, place);
            }
            // ptxas passes even a single byte in a whole register, and llc counts on that.
            Space::Param if variable.size() == Some(1) && !self.is_kernel_parameter(variable) => {
                let place =
                    Place(Space::Param, self.machine.memory.allocate(Space::Param, 4, 4)?, 4);
                self.state.variables.insert(variable.name, place);
            }
            _ => drop(self.state.variables.insert(variable.name, self.machine.allocate(variable)?)),
        }
        Ok(())
    }

    fn is_kernel_parameter(&self, variable: &Variable<'a>) -> bool {
        let signature = &self.function.signature;
        signature.is_kernel
            && signature.parameters.iter().any(|parameter| parameter.name == variable.name)
    }

    fn variable(&self, name: &str) -> Option<Place> {
        self.state.variables.get(name).or_else(|| self.machine.globals.get(name)).copied()
    }

    fn bytes_of(&mut self, name: &str) -> Result<Vec<u8>> {
        let place = self.variable(name).ok_or("calls pass `.param` variables")?;
        Ok(self.machine.contents(place)?.to_vec())
    }

    fn fill(&mut self, name: &str, mut bytes: Vec<u8>) -> Result {
        let place = self.variable(name).ok_or("calls pass `.param` variables")?;
        let contents = self.machine.contents(place)?;
        bytes.resize(contents.len(), 0);
        contents.copy_from_slice(&bytes);
        Ok(())
    }

    /// A register, or the address of a variable.
    fn named(&self, name: &str) -> u128 {
        let other = || {
            let address = || self.variable(name).map(|place| place.1.into());
            self.machine
                .grid
                .register(name)
                .or_else(address)
                .unwrap_or(u128::from_le_bytes([JUNK; 16]))
        };
        self.state.registers.get(name).copied().unwrap_or_else(other)
    }

    fn get(&self, operand: &Operand<'_>, ty: Type) -> Result<u128> {
        Ok(match *operand {
            Operand::Name(name) => self.named(name),
            Operand::Not(name) => !self.named(name),
            Operand::Offset(name, offset) => self.named(name).wrapping_add_signed(offset.into()),
            Operand::Constant(Constant::Int(value)) if ty.bits == 1 => (value != 0).into(),
            Operand::Constant(Constant::F64(bits)) if ty.bits == 32 => {
                (f64::from_bits(bits) as f32).to_bits().into()
            }
            Operand::Constant(constant) => bits_of(constant),
            Operand::Vector(ref lanes) => {
                let bits = ty.bits / lanes.len() as u32;
                let lane = |packed, lane| {
                    Ok::<_, String>(packed << (bits % 128) | truncate(self.get(lane, ty)?, bits))
                };
                lanes.iter().rev().try_fold(0, lane)?
            }
            _ => return Err("this operand is not interpreted".into()),
        })
    }

    fn set(&mut self, operand: &Operand<'a>, ty: Type, value: u128) {
        match operand {
            Operand::Name(name) => drop(self.state.registers.insert(name, value)),
            Operand::Vector(lanes) => {
                let bits = ty.bits / lanes.len() as u32;
                (0..)
                    .zip(lanes)
                    .for_each(|(index, lane)| self.set(lane, ty, value >> (index * bits)));
            }
            _ => {}
        }
    }

    fn execute(&mut self, operation: &Operation<'a>) -> Result<Flow<'a>> {
        self.machine.steps += 1;
        if self.machine.steps > MAX_STEPS {
            return Err("the program does not end".into());
        }
        let (guard, operands) = (operation.instruction.guard(), operation.instruction.operands());
        if guard.is_some_and(|guard| (self.named(guard.predicate) & 1 == 1) != guard.when) {
            return Ok(Flow::Next);
        }
        match (operation.mnemonic, operands) {
            (Mnemonic::Bra, [Operand::Name(label)]) => return Ok(Flow::Jump(label)),
            (Mnemonic::BrxIdx, [Operand::Name(index), Operand::Name(table)]) => {
                let label = self.function.tables[table].get(self.named(index) as u32 as usize);
                return Ok(Flow::Jump(label.ok_or("the index is past the table")?));
            }
            (Mnemonic::Ret, _) => return Ok(Flow::Return),
            (Mnemonic::Trap | Mnemonic::Exit, _) => return Err("the thread stops".into()),
            (Mnemonic::Bar | Mnemonic::Barrier, _) if operation.types.is_empty() => {
                return Ok(Flow::Barrier);
            }
            (Mnemonic::Membar | Mnemonic::Fence, _) => {}
            (Mnemonic::Call, _) => self.call(operands)?,
            (Mnemonic::Ld, [result, address, ..]) => self.load(operation, result, address)?,
            (Mnemonic::St, [address, value, ..]) => self.store(operation, address, value)?,
            (Mnemonic::Atom, [result, address, sources @ ..]) => {
                self.atomic(operation, result, address, sources)?
            }
            (_, [result, sources @ ..]) => self.compute(operation, result, sources)?,
            _ => return operation.unsupported(),
        }
        Ok(Flow::Next)
    }

    fn call(&mut self, operands: &[Operand<'a>]) -> Result {
        let names = |operand: Option<&Operand<'a>>| {
            let mut names = Vec::new();
            operand.into_iter().for_each(|list| list.for_each_name(&mut |name| names.push(name)));
            names
        };
        let is_list = |operand: &&Operand<'_>| matches!(operand, Operand::List(_));
        let results = operands.first().filter(is_list);
        let rest = &operands[usize::from(results.is_some())..];
        let arguments =
            names(rest.get(1).filter(is_list)).into_iter().map(|name| self.bytes_of(name));
        let arguments = arguments.collect::<Result<_>>()?;
        let result = self.machine.invoke(self.named(names(rest.first())[0]) as u64, arguments)?;
        names(results).first().map_or(Ok(()), |name| self.fill(name, result))
    }

    fn access(
        &mut self,
        operation: &Operation<'_>,
        address: &Operand<'_>,
        size: usize,
    ) -> Result<&mut [u8]> {
        let &Operand::Address(base, offset) = address else { return operation.unsupported() };
        let variable = base.and_then(|name| self.variable(name));
        if let Some(Place(_, _, length)) = variable
            && offset.cast_unsigned().saturating_add(size as u64)
                > length.next_multiple_of(size as u64)
        {
            return Err("the access is outside its variable".into());
        }
        let address = (base.map_or(0, |name| self.named(name)) as u64).wrapping_add_signed(offset);
        self.machine.memory.access(
            operation.space().or(variable.map(|place| place.0)),
            address,
            size,
        )
    }

    fn load(
        &mut self,
        operation: &Operation<'_>,
        result: &Operand<'a>,
        address: &Operand<'_>,
    ) -> Result {
        let (ty, lanes) = (operation.types[0], lanes(result));
        let bytes = self.access(operation, address, ty.size() * lanes.len())?.to_vec();
        for (lane, bytes) in lanes.iter().zip(bytes.chunks(ty.size())) {
            self.set(lane, ty, ty.extend(from_bytes(bytes)).cast_unsigned());
        }
        Ok(())
    }

    fn store(
        &mut self,
        operation: &Operation<'_>,
        address: &Operand<'_>,
        value: &Operand<'_>,
    ) -> Result {
        let (ty, mut bytes) = (operation.types[0], Vec::new());
        for lane in lanes(value) {
            bytes.extend(&self.get(lane, ty)?.to_le_bytes()[..ty.size()]);
        }
        self.access(operation, address, bytes.len())?.copy_from_slice(&bytes);
        Ok(())
    }

    fn atomic(
        &mut self,
        operation: &Operation<'_>,
        result: &Operand<'a>,
        address: &Operand<'_>,
        sources: &[Operand<'_>],
    ) -> Result {
        let ty = operation.types[0];
        let old = from_bytes(self.access(operation, address, ty.size())?);
        let [b, c, ..] = self.sources(sources, ty)?;
        let new = if operation.has(Modifier::Cas) {
            if old == truncate(b, ty.bits) { c } else { old }
        } else if operation.has(Modifier::Exch) {
            b
        } else {
            // The other operations are named like the instructions that do the same.
            let mnemonic = operation.modifiers.iter().find_map(|m| Mnemonic::from_name(m.name()));
            let Some(mnemonic) = mnemonic else { return operation.unsupported() };
            let plain = ptxmc::ptx::Instruction::new(mnemonic, []);
            self.lanewise(&Operation::new(plain)?, ty, [old, b, 0, 0])?
        };
        self.access(operation, address, ty.size())?
            .copy_from_slice(&new.to_le_bytes()[..ty.size()]);
        self.set(result, ty, old);
        Ok(())
    }

    fn sources(&self, operands: &[Operand<'_>], ty: Type) -> Result<[u128; 4]> {
        let mut values = [0; 4];
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.get(operand, ty)?;
        }
        Ok(values)
    }

    fn lanewise(
        &mut self,
        operation: &Operation<'_>,
        ty: Type,
        sources: [u128; 4],
    ) -> Result<u128> {
        let mut lane = |shift: u32| match ty.is_float() {
            true => float::compute(operation, ty, sources.map(|value| value >> shift)),
            false => integer::compute(
                operation,
                ty,
                sources.map(|value| value >> shift),
                &mut self.state.carry,
            ),
        };
        if ty.lanes == 1 {
            lane(0)
        } else {
            Ok(truncate(lane(0)?, ty.bits) | lane(ty.bits)? << ty.bits)
        }
    }

    fn compute(
        &mut self,
        operation: &Operation<'_>,
        result: &Operand<'a>,
        sources: &[Operand<'_>],
    ) -> Result {
        let Some(&ty) = operation.types.last() else { return operation.unsupported() };
        let values @ [a, b, c, _] = self.sources(sources, ty)?;
        let space = operation.space().map_or(0, window);
        let value = match operation.mnemonic {
            Mnemonic::Mov => a,
            Mnemonic::Selp => {
                if c & 1 == 1 {
                    a
                } else {
                    b
                }
            }
            Mnemonic::Cvta => (a as u64).wrapping_add(space).into(),
            Mnemonic::CvtaTo => (a as u64).wrapping_sub(space).into(),
            Mnemonic::Alloca => {
                self.machine.memory.allocate(Space::Local, a as u64, (b as u64).max(8))?.into()
            }
            Mnemonic::Cvt => {
                let (to, convert) = (operation.types[0], float::convert);
                match to.lanes {
                    1 => convert(operation, to, ty, a),
                    _ => convert(operation, to, ty, a) << to.bits | convert(operation, to, ty, b),
                }
            }
            Mnemonic::Setp if sources.len() == 2 => {
                let first = float::compare(operation, ty, a, b)?;
                let Operand::Pair(result, other) = result else {
                    self.set(result, ty, first.into());
                    return Ok(());
                };
                let second = match ty.lanes {
                    1 => !first,
                    _ => float::compare(operation, ty, a >> ty.bits, b >> ty.bits)?,
                };
                self.set(result, ty, first.into());
                self.state.registers.insert(other, second.into());
                return Ok(());
            }
            Mnemonic::Set
                if sources.len() == 2
                    && ty.lanes == 1
                    && operation.types[0].kind != Kind::Float =>
            {
                if float::compare(operation, ty, a, b)? { u128::MAX } else { 0 }
            }
            _ => self.lanewise(operation, ty, values)?,
        };
        self.set(result, ty, value);
        Ok(())
    }
}

fn lanes<'o, 'a>(operand: &'o Operand<'a>) -> &'o [Operand<'a>] {
    match operand {
        Operand::Vector(lanes) => lanes,
        scalar => std::slice::from_ref(scalar),
    }
}
