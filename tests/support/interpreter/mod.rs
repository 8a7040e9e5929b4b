//! Runs a function of a [`Module`] on one thread, or a kernel on a grid of them.
//!
//! It knows the instructions that ordinary code compiles to; any other is an error, never a guess.
//! The module is expected to have passed `check`, and its labels to be unique in each function.

mod float;
mod frame;
mod grid;
mod integer;
mod memory;
mod operation;

use std::collections::HashMap;
use std::rc::Rc;

use frame::{Frame, State};
use grid::Grid;
use memory::Memory;
use operation::Operation;
use ptxmc::ptx::{Constant, Initializer, Module, Signature, Space, Syntax, Variable};

pub type Result<T = ()> = std::result::Result<T, String>;

const MAX_STEPS: u64 = 10_000_000;
const MAX_CALL_DEPTH: u32 = 64;

enum Step<'a> {
    Run(Operation<'a>),
    Declare(Variable<'a>),
    Open,
    Close,
}

struct Function<'a> {
    signature: Signature<'a>,
    steps: Vec<Step<'a>>,
    /// The step at each label.
    labels: HashMap<&'a str, usize>,
    /// The labels of each `.branchtargets`.
    tables: HashMap<&'a str, Vec<&'a str>>,
}

/// A variable: its space, its address there, and its size. A function has a number as its address.
#[derive(Clone, Copy)]
struct Place(Space, u64, u64);

pub struct Machine<'a> {
    functions: Vec<Rc<Function<'a>>>,
    globals: HashMap<&'a str, Place>,
    memory: Memory,
    grid: Grid,
    steps: u64,
    depth: u32,
}

impl<'a> Machine<'a> {
    pub fn new(module: &'a Module) -> Result<Self> {
        let mut machine = Self {
            functions: Vec::new(),
            globals: HashMap::new(),
            memory: Memory::new(),
            grid: Grid::SINGLE,
            steps: 0,
            depth: 0,
        };
        for function in module.functions() {
            let decoded = Self::decode(&function)?;
            machine.functions.push(Rc::new(decoded));
            machine
                .globals
                .insert(function.name(), Place(Space::Global, machine.functions.len() as u64, 0));
        }
        let mut variables = Vec::new();
        for statement in module.statements().filter(|statement| statement.depth() == 0) {
            match statement.syntax() {
                Syntax::Variables(declared) => variables.extend(declared),
                Syntax::Alias(alias, function) => {
                    machine.globals.insert(alias, machine.global(function)?);
                }
                _ => {}
            }
        }
        // An `.extern` declaration may come ahead of the definition, which replaces it here.
        for variable in &variables {
            let place = machine.allocate(variable)?;
            machine.globals.insert(variable.name, place);
        }
        variables.iter().try_for_each(|variable| machine.initialize(variable))?;
        Ok(machine)
    }

    fn decode(function: &ptxmc::ptx::Function<'a>) -> Result<Function<'a>> {
        let (mut steps, mut labels, mut tables) = (Vec::new(), HashMap::new(), HashMap::new());
        for statement in function.body() {
            match statement.syntax() {
                Syntax::Instruction(instruction) => {
                    steps.push(Step::Run(Operation::new(instruction)?))
                }
                Syntax::Variables(variables) => {
                    steps.extend(variables.into_iter().map(Step::Declare))
                }
                Syntax::Open => steps.push(Step::Open),
                Syntax::Close => steps.push(Step::Close),
                Syntax::Label(label) => drop(labels.insert(label, steps.len())),
                Syntax::BranchTargets(name, targets) => drop(tables.insert(name, targets)),
                _ => {}
            }
        }
        Ok(Function { signature: function.signature().clone(), steps, labels, tables })
    }

    fn global(&self, name: &str) -> Result<Place> {
        self.globals.get(name).copied().ok_or_else(|| format!("`{name}` is not defined"))
    }

    fn allocate(&mut self, variable: &Variable<'_>) -> Result<Place> {
        let natural = variable.ty.bits().unwrap_or(8).div_ceil(8) * variable.lanes;
        let (size, align) =
            (variable.size().unwrap_or(0), variable.align.unwrap_or(natural.into()));
        Ok(Place(variable.space, self.memory.allocate(variable.space, size, align)?, size))
    }

    fn contents(&mut self, Place(space, address, size): Place) -> Result<&mut [u8]> {
        self.memory.bytes(Some(space), address, size as usize)
    }

    fn initialize(&mut self, variable: &Variable<'_>) -> Result {
        if variable.space == Space::Shared {
            return Ok(());
        }
        let values = match &variable.initializer {
            Some(Initializer::List(values)) => values,
            other => other.as_slice(),
        };
        let width = variable.ty.bits().unwrap_or(8) as usize / 8;
        let mut bytes = Vec::new();
        for value in values {
            bytes.extend(&self.initial_value(value)?.to_le_bytes()[..width]);
        }
        let contents = self.contents(self.global(variable.name)?)?;
        bytes.resize(contents.len(), 0);
        contents.copy_from_slice(&bytes);
        Ok(())
    }

    fn initial_value(&self, value: &Initializer<'_>) -> Result<u128> {
        match *value {
            Initializer::Constant(constant) => Ok(bits_of(constant)),
            Initializer::Address { name, offset, generic, mask, .. } => {
                let Place(space, address, _) = self.global(name)?;
                let window = if generic { memory::window(space) } else { 0 };
                let (address, mask) =
                    ((window + address).wrapping_add_signed(offset), mask.unwrap_or(u64::MAX));
                Ok(((address & mask) >> mask.trailing_zeros()).into())
            }
            _ => Err("this initializer is not interpreted".into()),
        }
    }

    /// Puts bytes into global memory, and gives their address.
    pub fn buffer(&mut self, bytes: &[u8]) -> Result<u64> {
        let address = self.memory.allocate(Space::Global, bytes.len() as u64, 128)?;
        self.memory.bytes(None, address, bytes.len())?.copy_from_slice(bytes);
        Ok(address)
    }

    pub fn read(&mut self, address: u64, length: usize) -> Result<&[u8]> {
        Ok(self.memory.bytes(None, address, length)?)
    }

    /// Runs a kernel or a function. Each argument is cut or padded to its parameter's size.
    pub fn call(&mut self, name: &str, arguments: &[u128]) -> Result<Vec<u8>> {
        let arguments: Vec<_> =
            arguments.iter().map(|value| value.to_le_bytes().to_vec()).collect();
        self.invoke(self.global(name)?.1, arguments)
    }

    fn invoke(&mut self, address: u64, arguments: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        let function =
            self.functions.get(address.wrapping_sub(1) as usize).ok_or("no such function")?;
        let function = Rc::clone(function);
        if arguments.len() != function.signature.parameters.len() {
            return Err(format!("wrong number of arguments for `{}`", function.signature.name));
        }
        if self.depth == MAX_CALL_DEPTH {
            return Err("calls are nested too deeply".into());
        }
        let top = self.memory.stack_top();
        self.depth += 1;
        let result = Frame { machine: self, function: &function, state: &mut State::default() }
            .run(arguments);
        self.depth -= 1;
        self.memory.unwind(top);
        result
    }
}

fn bits_of(constant: Constant) -> u128 {
    match constant {
        Constant::Int(value) => i128::from(value).cast_unsigned(),
        Constant::F32(bits) => bits.into(),
        Constant::F64(bits) => bits.into(),
        _ => unreachable!("PTX has three kinds of constant"),
    }
}

/// The low `bits` bits of `value`.
fn truncate(value: u128, bits: u32) -> u128 {
    value & u128::MAX >> (128 - bits)
}

fn sign_extend(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)).cast_signed() >> (128 - bits)
}

/// A little-endian number.
pub fn from_bytes(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
}
