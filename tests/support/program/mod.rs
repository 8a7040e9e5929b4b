//! Seeded, well-defined IR programs, each with the result that it must give.
//!
//! Every statement is written twice: as IR text, and as a step that computes the same in Rust.
//! Operands are masked or guarded so that nothing is undefined, and no NaN reaches memory.

mod arithmetic;
mod control;
mod float;
mod memory;
mod types;
mod vector;

use std::fmt::Write;
use std::rc::Rc;

use self::types::{Lanes, Ty, Value};

/// The size of the input, of the output and of the stack buffer.
const BUFFER_BYTES: usize = 256;

/// A kernel `test(in, out)` for one thread.
pub struct Program {
    pub ir: String,
    pub input: Vec<u8>,
    /// What `out` must hold afterwards, if it starts as zeros.
    pub expected: Vec<u8>,
}

impl Program {
    pub fn generate(seed: u64) -> Program {
        let mut writer = Writer { seed, ..Writer::default() };
        let input: Vec<u8> = (0..BUFFER_BYTES).map(|_| writer.byte()).collect();
        let steps = writer.kernel();
        let memory = [input.clone(), vec![0; BUFFER_BYTES], vec![0; BUFFER_BYTES]];
        let mut state = State { values: vec![Lanes::new(); writer.value_count], memory };
        run(&steps, &mut state);
        let [_, expected, _] = state.memory;
        let ir = format!("target triple = \"nvptx64-nvidia-cuda\"\n\n{}", writer.finished);
        Program { ir, input, expected }
    }
}

/// The values and the three buffers of a running program.
struct State {
    values: Vec<Lanes>,
    memory: [Vec<u8>; 3],
}

type Step = Rc<dyn Fn(&mut State)>;

fn run(steps: &[Step], state: &mut State) {
    steps.iter().for_each(|step| step(state));
}

#[derive(Default)]
struct Writer {
    seed: u64,
    /// The functions that are complete, and the one that is not.
    finished: String,
    text: String,
    steps: Vec<Step>,
    /// The values that the next statement may use.
    scope: Vec<Value>,
    value_count: usize,
    label_count: usize,
    /// The label of the block being written.
    label: String,
    /// How deep in branches, loops and calls the next statement is.
    depth: u32,
}

impl Writer {
    /// SplitMix64.
    fn random(&mut self) -> u64 {
        self.seed = self.seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.seed ^ self.seed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, end: u32) -> u32 {
        (self.random() % u64::from(end)) as u32
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize].clone()
    }

    fn byte(&mut self) -> u8 {
        let any = self.random() as u8;
        self.pick(&[0, 0xff, any, any, any, any])
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        writeln!(self.text, "  {text}").unwrap();
    }

    /// A value that no statement can use until it is put in scope.
    fn fresh(&mut self, ty: Ty) -> Value {
        self.value_count += 1;
        Value::Named(ty, self.value_count - 1)
    }

    fn step(&mut self, step: impl Fn(&mut State) + 'static) {
        self.steps.push(Rc::new(step));
    }

    /// An instruction whose result `compute` gives.
    fn define(
        &mut self,
        ty: Ty,
        text: String,
        compute: impl Fn(&State) -> Lanes + 'static,
    ) -> Value {
        let result = self.fresh(ty);
        self.line(format_args!("{result} = {text}"));
        self.scope.push(result.clone());
        let target = result.clone();
        self.step(move |state| target.set(state, compute(state)));
        result
    }

    /// An instruction that computes each lane from the same lane of its operands.
    fn lanewise<const N: usize>(
        &mut self,
        ty: Ty,
        text: String,
        operands: [&Value; N],
        compute: impl Fn([u128; N]) -> u128 + 'static,
    ) -> Value {
        let operands = operands.map(Value::clone);
        self.define(ty, text, move |state| {
            let lanes = operands.each_ref().map(|operand| operand.get(state));
            let lane = |index: usize| compute(lanes.map(|lanes| lanes[index % lanes.len()]));
            (0..ty.lanes()).map(lane).collect()
        })
    }

    /// A recent value if there is one that passes `test`.
    fn recent(&mut self, test: impl Fn(Ty) -> bool) -> Option<Value> {
        let candidates = self.scope.iter().rev().filter(|value| test(value.ty()));
        let candidates: Vec<Value> = candidates.take(5).cloned().collect();
        (!candidates.is_empty()).then(|| self.pick(&candidates))
    }

    /// A value of type `ty` that is not a constant.
    fn variable(&mut self, ty: Ty) -> Value {
        let known = self.recent(|other| other == ty).filter(|_| self.below(5) != 0);
        known.unwrap_or_else(|| self.load_any(ty))
    }

    fn operand(&mut self, ty: Ty) -> Value {
        if self.below(3) == 0 { self.constant(ty) } else { self.variable(ty) }
    }

    /// Usually a recent value, so that computations build on each other.
    fn source(&mut self, test: fn(Ty) -> bool) -> Value {
        let known = self.recent(test).filter(|_| self.below(6) != 0);
        known.unwrap_or_else(|| {
            let ty = self.type_where(test);
            self.load_any(ty)
        })
    }

    fn statements(&mut self, most: u32) {
        for _ in 0..=self.below(most) {
            match self.below(if self.depth < 2 { 32 } else { 28 }) {
                0..15 => self.integer_statement(),
                15..19 => self.float_statement(),
                19..22 => self.vector_statement(),
                22..28 => self.memory_statement(),
                28 => self.branch(),
                29 => self.counted_loop(),
                30 => self.switch(),
                _ => self.call(),
            }
        }
    }

    fn kernel(&mut self) -> Vec<Step> {
        self.text += "define ptx_kernel void @test(ptr %in, ptr %out) {\n";
        self.start_block("entry".into());
        self.line(format_args!("%stack = alloca [{BUFFER_BYTES} x i8], align 16"));
        self.clear_stack();
        self.statements(24);
        for (index, value) in self.scope.clone().iter().rev().take(4).enumerate() {
            self.publish(value, index);
        }
        self.line("ret void");
        self.finished += &(std::mem::take(&mut self.text) + "}\n");
        std::mem::take(&mut self.steps)
    }
}
