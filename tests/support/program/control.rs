//! Branches, switches, loops and calls.

use std::fmt::Write;
use std::mem::{replace, take};

use super::types::{Ty, Value};
use super::{Step, Writer, run};

/// A stretch of code that ends with one value.
struct Region {
    steps: Vec<Step>,
    result: Value,
    last_label: String,
}

impl Writer {
    pub(super) fn start_block(&mut self, label: String) {
        writeln!(self.text, "{label}:").unwrap();
        self.label = label;
    }

    fn new_label(&mut self) -> String {
        self.label_count += 1;
        format!("b{}", self.label_count)
    }

    /// Statements whose values, but for one of type `ty`, are not seen outside.
    fn region(&mut self, ty: Ty, most: u32) -> Region {
        let (outer, visible) = (take(&mut self.steps), self.scope.len());
        self.depth += 1;
        self.statements(most);
        let result = self.operand(ty);
        self.depth -= 1;
        self.scope.truncate(visible);
        Region { steps: replace(&mut self.steps, outer), result, last_label: self.label.clone() }
    }

    /// Writes an arm at each label and joins them. `choose` picks an arm by the value of `on`.
    fn arms(&mut self, labels: Vec<String>, on: Value, choose: impl Fn(u128) -> usize + 'static) {
        let (ty, join) = (self.source_type(), self.new_label());
        let arm = |label| {
            self.start_block(label);
            let region = self.region(ty, 4);
            self.line(format_args!("br label %{join}"));
            region
        };
        let arms: Vec<Region> = labels.into_iter().map(arm).collect();
        self.start_block(join);
        let inputs: Vec<_> =
            arms.iter().map(|arm| format!("[{}, %{}]", arm.result, arm.last_label)).collect();
        let result = self.fresh(ty);
        self.line(format_args!("{result} = phi {ty} {}", inputs.join(", ")));
        self.scope.push(result.clone());
        self.step(move |state| {
            let arm = &arms[choose(on.get(state)[0])];
            run(&arm.steps, state);
            result.set(state, arm.result.get(state).clone());
        });
    }

    fn source_type(&mut self) -> Ty {
        self.recent(|_| true).map_or(Ty::int(32), |value| value.ty())
    }

    pub(super) fn branch(&mut self) {
        let compared = self.source(|ty| ty.is_int() && ty.length == 0);
        let (condition, labels) =
            (self.compare(&compared), vec![self.new_label(), self.new_label()]);
        self.line(format_args!("br i1 {condition}, label %{}, label %{}", labels[1], labels[0]));
        self.arms(labels, condition, |condition| condition as usize);
    }

    pub(super) fn switch(&mut self) {
        let any = self.source(|ty| ty.is_int() && ty.length == 0 && ty.bits >= 8);
        let on = self.binary("and", &any, &Value::splat(any.ty(), 15));
        let labels: Vec<String> = (0..2 + self.below(3)).map(|_| self.new_label()).collect();
        let sparseness = self.pick(&[1, 2, 6]);
        let arm = |_| {
            if self.below(sparseness) == 0 { self.below(labels.len() as u32) as usize } else { 0 }
        };
        let mut table: Vec<usize> = (0..16).map(arm).collect();
        // Every arm needs an edge.
        (1..labels.len()).for_each(|arm| table[arm * 3] = arm);
        let mut cases = String::new();
        for (value, &arm) in table.iter().enumerate().filter(|&(_, &arm)| arm != 0) {
            write!(cases, " {} {value}, label %{}", on.ty(), labels[arm]).unwrap();
        }
        self.line(format_args!("switch {}, label %{} [{cases} ]", on.typed(), labels[0]));
        self.arms(labels, on, move |value| table[value as usize]);
    }

    /// A loop of one to eight rounds that carries one value.
    pub(super) fn counted_loop(&mut self) {
        let counter = Ty::int(self.pick(&[32, 64]));
        let (any, ty) = (self.operand(counter), self.source_type());
        let (last, initial) =
            (self.binary("and", &any, &Value::splat(counter, 7)), self.operand(ty));
        let (index, carried, next, again) =
            (self.fresh(counter), self.fresh(ty), self.fresh(counter), self.fresh(ty));
        let (before, header, exit) = (self.label.clone(), self.new_label(), self.new_label());
        self.line(format_args!("br label %{header}"));
        self.start_block(header.clone());
        let phis_at = self.text.len();
        self.scope.extend([index.clone(), carried.clone()]);
        let Region { steps, result, last_label: latch } = self.region(ty, 8);
        let phis = format!(
            "  {index} = phi {counter} [0, %{before}], [{next}, %{latch}]\n  \
             {carried} = phi {ty} [{initial}, %{before}], [{result}, %{latch}]\n"
        );
        self.text.insert_str(phis_at, &phis);
        self.line(format_args!("{next} = add nuw nsw {}, 1", index.typed()));
        self.line(format_args!("{again} = icmp ult {}, {last}", index.typed()));
        self.line(format_args!("br i1 {again}, label %{header}, label %{exit}"));
        self.start_block(exit);
        self.step(move |state| {
            let mut value = initial.get(state).clone();
            for round in 0..=last.get(state)[0] {
                index.set(state, vec![round]);
                carried.set(state, value);
                run(&steps, state);
                value = result.get(state).clone();
            }
        });
    }

    /// A call of a new function, which gets the buffers and some values.
    pub(super) fn call(&mut self) {
        let arguments: Vec<Value> = (0..self.below(4)).map(|_| self.source(|_| true)).collect();
        let parameters: Vec<Value> =
            arguments.iter().map(|argument| self.fresh(argument.ty())).collect();
        let (ty, name, linkage) =
            (self.source_type(), self.new_label(), self.pick(&["", "internal "]));
        let list = |values: &[Value]| {
            values.iter().fold("ptr %in, ptr %out, ptr %stack".to_owned(), |list, value| {
                list + ", " + &value.typed()
            })
        };
        let header = format!("define {linkage}{ty} @{name}({}) {{\n", list(&parameters));
        let caller = (
            replace(&mut self.text, header),
            replace(&mut self.scope, parameters.clone()),
            take(&mut self.label),
        );
        self.start_block("entry".into());
        let body = self.region(ty, 6);
        self.line(format_args!("ret {}", body.result.typed()));
        self.finished += &(take(&mut self.text) + "}\n\n");
        (self.text, self.scope, self.label) = caller;
        let result = self.fresh(ty);
        self.line(format_args!("{result} = call {ty} @{name}({})", list(&arguments)));
        self.scope.push(result.clone());
        self.step(move |state| {
            for (parameter, argument) in parameters.iter().zip(&arguments) {
                parameter.set(state, argument.get(state).clone());
            }
            run(&body.steps, state);
            result.set(state, body.result.get(state).clone());
        });
    }
}
