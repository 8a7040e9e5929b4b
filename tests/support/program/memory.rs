//! Statements that read and write the three buffers, at fixed and at computed offsets.

use super::types::{Ty, Value};
use super::{BUFFER_BYTES, State, Writer};

const BUFFERS: [&str; 3] = ["%in", "%out", "%stack"];
const INPUT: usize = 0;
const OUTPUT: usize = 1;
const STACK: usize = 2;

/// No value is larger. Accesses crowd into the first slots so that they alias; the last ones
/// take the final values.
const SLOT_BYTES: usize = 32;

/// An address, and the alignment that it is sure to have.
#[derive(Clone)]
struct Place {
    pointer: String,
    buffer: usize,
    offset: Value,
    align: u32,
}

impl Place {
    fn start(&self, state: &State) -> usize {
        self.offset.get(state)[0] as usize
    }
}

/// The type in which a value is kept in memory: padding bits are not specified.
fn whole_bytes(ty: Ty) -> Ty {
    Ty { bits: ty.bits.next_multiple_of(8), ..ty }
}

impl Writer {
    pub(super) fn memory_statement(&mut self) {
        let buffer = self.pick(&[OUTPUT, STACK]);
        match self.below(8) {
            0..5 => {
                let value = self.source(|_| true);
                let value = if self.below(5) == 0 { self.constant(value.ty()) } else { value };
                let place = self.place(buffer, value.ty());
                self.store(&value, place);
            }
            5 => self.copy(buffer),
            _ => {
                let ty = self.type_where(|_| true);
                self.load(buffer, ty);
            }
        }
    }

    fn address(&mut self, buffer: usize, offset: Value, align: u32) -> Place {
        let pointer = self.fresh(Ty::int(64)).to_string();
        self.line(format_args!(
            "{pointer} = getelementptr inbounds i8, ptr {}, {}",
            BUFFERS[buffer],
            offset.typed()
        ));
        Place { pointer, buffer, offset, align }
    }

    fn place(&mut self, buffer: usize, ty: Ty) -> Place {
        const OFFSET: Ty = Ty::int(64);
        let natural = (whole_bytes(ty).bits / 8 * ty.lanes() as u32).next_power_of_two().min(16);
        let align = if self.below(6) == 0 { 1 << self.below(natural.ilog2() + 1) } else { natural };
        let mask = Value::splat(OFFSET, (2 * SLOT_BYTES as u32 - align).into());
        let offset =
            match self.recent(|ty| ty.is_int() && ty.length == 0).filter(|_| self.below(3) == 0) {
                Some(any) => {
                    let wide = self.resize(&any, OFFSET.bits, false);
                    self.binary("and", &wide, &mask)
                }
                None => {
                    Value::splat(OFFSET, (self.below(2 * SLOT_BYTES as u32 / align) * align).into())
                }
            };
        self.address(buffer, offset, align)
    }

    /// A value of any type, from the input.
    pub(super) fn load_any(&mut self, ty: Ty) -> Value {
        self.load(INPUT, ty)
    }

    fn load(&mut self, buffer: usize, ty: Ty) -> Value {
        let (stored, place) = (whole_bytes(ty), self.place(buffer, ty));
        let text = format!("load {stored}, ptr {}, align {}", place.pointer, place.align);
        let loaded = self.define(stored, text, move |state| {
            let lanes = state.memory[buffer][place.start(state)..].chunks(stored.bits as usize / 8);
            let lane = |bytes: &[u8]| {
                bytes.iter().rev().fold(0, |lane, &byte| lane << 8 | u128::from(byte))
            };
            lanes.take(ty.lanes()).map(lane).collect()
        });
        if stored == ty { loaded } else { self.resize(&loaded, ty.bits, false) }
    }

    fn store(&mut self, value: &Value, place: Place) {
        let (ty, value) = (whole_bytes(value.ty()), self.without_nan(value));
        let value = if ty == value.ty() { value } else { self.resize(&value, ty.bits, false) };
        self.line(format_args!(
            "store {}, ptr {}, align {}",
            value.typed(),
            place.pointer,
            place.align
        ));
        self.step(move |state| {
            let lane = |lane: &u128| lane.to_le_bytes().into_iter().take(ty.bits as usize / 8);
            let (bytes, start): (Vec<u8>, _) =
                (value.get(state).iter().flat_map(lane).collect(), place.start(state));
            state.memory[place.buffer][start..start + bytes.len()].copy_from_slice(&bytes);
        });
    }

    /// Stores a final value where nothing else is.
    pub(super) fn publish(&mut self, value: &Value, index: usize) {
        let offset = Value::splat(Ty::int(64), (BUFFER_BYTES - (index + 1) * SLOT_BYTES) as u128);
        let place = self.address(OUTPUT, offset, 16);
        self.store(value, place);
    }

    fn copy(&mut self, buffer: usize) {
        let (size, source) =
            (1 + self.below(SLOT_BYTES as u32) as usize, self.pick(&[INPUT, OUTPUT, STACK]));
        let [from, to] = [source, buffer].map(|buffer| self.place(buffer, Ty::int(64)));
        let name = if source == buffer { "memmove" } else { "memcpy" };
        let [target, origin] =
            [&to, &from].map(|place| format!("ptr align {} {}", place.align, place.pointer));
        self.line(format_args!(
            "call void @llvm.{name}.p0.p0.i64({target}, {origin}, i64 {size}, i1 false)"
        ));
        self.step(move |state| {
            let (bytes, start) =
                (state.memory[source][from.start(state)..][..size].to_vec(), to.start(state));
            state.memory[buffer][start..start + size].copy_from_slice(&bytes);
        });
    }

    /// Zeros the part of the stack buffer that is ever read.
    pub(super) fn clear_stack(&mut self) {
        let size = 3 * SLOT_BYTES;
        self.line(format_args!(
            "call void @llvm.memset.p0.i64(ptr align 16 %stack, i8 0, i64 {size}, i1 false)"
        ));
    }
}
