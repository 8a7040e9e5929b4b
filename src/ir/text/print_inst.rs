//! Prints functions and their instructions.

use std::fmt::{self, Display, Formatter, from_fn};

use rustc_hash::FxHashMap;

use super::print::{
    Printer, address_space, commas, convention, flags, identifier, optional, quoted, when,
};
use crate::ir::{
    Access, AttrSlot, BlockId, Call, DebugRecord, Func, GlobalId, InstId, Op, Ordering, SyncScope,
    TypeId, Value,
};

/// The column at which a block's predecessors are listed.
const COMMENT_COLUMN: usize = 50;

impl Func<'_> {
    /// One instruction as LLVM's text spells it, for a message.
    pub(crate) fn display_inst(&self, inst: InstId) -> String {
        let printer = Printer::new(self.cx);
        let printer = BodyPrinter::new(&printer, *self);
        from_fn(|f| printer.inst(f, inst)).to_string()
    }
}

impl Printer<'_> {
    /// A definition if there is a `func`, and otherwise a declaration.
    pub(super) fn function(
        &self,
        f: &mut Formatter<'_>,
        id: GlobalId,
        func: Option<Func<'_>>,
    ) -> fmt::Result {
        let (cx, global) = (self.cx, &self.cx[id]);
        let body = func.map(|func| BodyPrinter::new(self, func));
        let attachments = self.attachments(" ", global.metadata);
        if body.is_some() { f.write_str("define ") } else { write!(f, "declare{attachments} ") }?;
        self.linkage(f, global)?;
        write!(
            f,
            "{}{}",
            convention(global.convention),
            self.attrs("", cx.ret_attrs(global.attrs), " ")
        )?;
        let params = cx.param_types(global.value_type).iter().enumerate().map(|(index, &ty)| {
            let name =
                optional(" ", body.as_ref().map(|body| body.value(Value::Arg(index as u32))), "");
            format!(
                "{}{}{name}",
                cx.display_type(ty),
                self.attrs(" ", cx.param_attrs(global.attrs, index), "")
            )
        });
        let params =
            commas(params.chain(cx.is_variadic(global.value_type).then(|| "...".to_owned())));
        write!(
            f,
            "{} {}({params})",
            cx.display_type(cx.return_type(global.value_type)),
            self.global_name(id)
        )?;
        write!(
            f,
            "{}{}",
            optional(" ", global.unnamed_addr.map(|kind| kind.keyword()), ""),
            address_space(" ", global.space)
        )?;
        self.group(cx.attr_set_at(global.attrs, AttrSlot::Function)).fmt(f)?;
        self.placement(f, global, " ")?;
        let Some(body) = &body else { return writeln!(f) };
        write!(f, "{attachments} {{")?;
        body.func.blocks().try_for_each(|block| body.block(f, block))?;
        writeln!(f, "}}")
    }
}

struct BodyPrinter<'a> {
    printer: &'a Printer<'a>,
    func: Func<'a>,
    /// The numbers of the values that have no name.
    numbers: FxHashMap<Value, usize>,
}

impl<'a> BodyPrinter<'a> {
    fn new(printer: &'a Printer<'a>, func: Func<'a>) -> Self {
        let params = (0..func.param_count() as u32).map(Value::Arg);
        let locals = func.blocks().flat_map(|block| {
            let results = func.insts(block).filter(|&inst| func[inst].ty != TypeId::VOID);
            std::iter::once(Value::Block(block)).chain(results.map(Value::Inst))
        });
        let numbers =
            params.chain(locals).filter(|&value| func.name(value).is_empty()).zip(0..).collect();
        Self { printer, func, numbers }
    }

    fn local_name(&self, value: Value) -> impl Display {
        from_fn(move |f| match (self.numbers.get(&value), self.func.name(value)) {
            (Some(number), _) => number.fmt(f),
            (None, "") => f.write_str("<badref>"),
            (None, name) => identifier(name).fmt(f),
        })
    }

    fn value(&self, value: Value) -> impl Display {
        from_fn(move |f| match value {
            Value::Const(constant) => self.printer.constant(f, constant),
            Value::Metadata(md) => self.printer.metadata(md).fmt(f),
            _ => write!(f, "%{}", self.local_name(value)),
        })
    }

    fn ty(&self, ty: TypeId) -> impl Display {
        self.func.cx.display_type(ty)
    }

    fn typed(&self, value: Value) -> impl Display {
        from_fn(move |f| write!(f, "{} {}", self.ty(self.func.type_of(value)), self.value(value)))
    }

    fn typed_list(&self, values: &[Value]) -> impl Display {
        commas(values.iter().map(|&value| self.typed(value)))
    }

    fn block(&self, f: &mut Formatter<'_>, block: BlockId) -> fmt::Result {
        let func = &self.func;
        let label = format!("{}:", self.local_name(block.into()));
        let predecessors = func.predecessors(block).map(|block| self.value(block.into()));
        match (block == func.entry(), func.is_unused(block.into())) {
            (true, _) if func.name(block).is_empty() => writeln!(f),
            (true, _) => writeln!(f, "\n{label}"),
            (false, true) => writeln!(f, "\n{label:0$} ; No predecessors!", COMMENT_COLUMN - 1),
            (false, false) => {
                writeln!(f, "\n{label:0$} ; preds = {1}", COMMENT_COLUMN - 1, commas(predecessors))
            }
        }?;
        for inst in func.insts(block) {
            func.debug_records(inst).try_for_each(|record| self.record(f, record))?;
            f.write_str("  ")?;
            self.inst(f, inst)?;
            let location =
                optional(", !dbg ", func[inst].debug_loc.map(|md| self.printer.metadata(md)), "");
            writeln!(f, "{location}{}", self.printer.attachments(", ", func[inst].metadata))?;
        }
        Ok(())
    }

    fn record(&self, f: &mut Formatter<'_>, record: &DebugRecord) -> fmt::Result {
        write!(f, "    #{}(", record.kind.keyword())?;
        let values: Option<Vec<_>> = record.values.iter().copied().collect();
        match values {
            Some(values) if record.is_list => {
                write!(f, "!DIArgList({}), ", self.typed_list(&values))
            }
            Some(values) => {
                values.iter().try_for_each(|&value| write!(f, "{}, ", self.typed(value)))
            }
            None => f.write_str("!{}, "),
        }?;
        for md in std::iter::once(record.variable).chain(record.expression) {
            write!(f, "{}, ", self.printer.metadata(md))?;
        }
        if let Some(store) = record.store {
            write!(f, "{}, ", self.printer.metadata(store.id))?;
            match store.address {
                Some(address) => write!(f, "{}, ", self.typed(address)),
                None => f.write_str("ptr poison, "),
            }?;
            write!(f, "{}, ", self.printer.metadata(store.expression))?;
        }
        writeln!(f, "{})", self.printer.metadata(record.location))
    }

    fn inst(&self, f: &mut Formatter<'_>, inst: InstId) -> fmt::Result {
        let (func, cx) = (&self.func, self.func.cx);
        let (op, ty, operands) = (func[inst].op, self.ty(func[inst].ty), func.operands(inst));
        let all = self.typed_list(operands);
        if func[inst].ty != TypeId::VOID {
            write!(f, "{} = ", self.value(inst.into()))?;
        }
        if let Op::Call(Call { tail: Some(tail), .. }) = op {
            write!(f, "{} ", tail.keyword())?;
        }
        write!(
            f,
            "{}{}{}",
            op.keyword(),
            flags(func[inst].flags),
            when(!matches!(op, Op::Unreachable | Op::Fence { .. }), " ")
        )?;
        let pair = from_fn(|f| match *operands {
            [left, right] if func.type_of(left) == func.type_of(right) => {
                write!(f, "{}, {}", self.typed(left), self.value(right))
            }
            _ => all.fmt(f),
        });
        match op {
            Op::Ret if operands.is_empty() => f.write_str("void"),
            Op::Switch => {
                writeln!(f, "{} [", self.typed_list(&operands[..2]))?;
                operands[2..]
                    .chunks(2)
                    .try_for_each(|case| writeln!(f, "    {}", self.typed_list(case)))?;
                f.write_str("  ]")
            }
            Op::ICmp(predicate) => write!(f, "{} {pair}", predicate.keyword()),
            Op::FCmp(predicate) => write!(f, "{} {pair}", predicate.keyword()),
            Op::Phi => {
                let incoming = func.incoming(inst).map(|(value, block)| {
                    format!("[ {}, {} ]", self.value(value), self.value(block.into()))
                });
                write!(f, "{ty} {}", commas(incoming))
            }
            Op::Alloca { allocated, align } => {
                let is_single =
                    func.type_of(operands[0]) == TypeId::I32 && func.as_u64(operands[0]) == Some(1);
                let space = address_space(", ", cx.address_space(func[inst].ty).unwrap_or(0));
                write!(
                    f,
                    "{}{}, align {}{space}",
                    self.ty(allocated),
                    optional(", ", (!is_single).then_some(&all), ""),
                    align.bytes()
                )
            }
            Op::Load(access) | Op::Store(access) => {
                write!(
                    f,
                    "{}{}",
                    when(access.is_atomic(), "atomic "),
                    when(access.volatile, "volatile ")
                )?;
                write!(f, "{}{all}", optional("", matches!(op, Op::Load(_)).then_some(ty), ", "))?;
                self.access(f, access, None)
            }
            Op::CmpXchg { access, failure, weak } => {
                write!(f, "{}{}{all}", when(weak, "weak "), when(access.volatile, "volatile "))?;
                self.access(f, access, Some(failure))
            }
            Op::AtomicRmw(update, access) => {
                write!(f, "{}{} {all}", when(access.volatile, "volatile "), update.keyword())?;
                self.access(f, access, None)
            }
            Op::Fence { ordering, scope } => self.ordering(f, scope, ordering),
            Op::Gep(source) => write!(f, "{}, {all}", self.ty(source)),
            Op::Call(call) => self.call(f, inst, call),
            Op::VaArg => write!(f, "{all}, {ty}"),
            Op::ShuffleVector(mask) => {
                write!(f, "{all}, <{} x i32> {}", cx[mask].len(), mask_lanes(&cx[mask]))
            }
            Op::ExtractValue(indices) | Op::InsertValue(indices) => {
                write!(f, "{all}, {}", commas(&cx[indices]))
            }
            _ if op.is_binary() => pair.fmt(f),
            _ if op.is_cast() => write!(f, "{all} to {ty}"),
            _ => all.fmt(f),
        }
    }

    fn ordering(&self, f: &mut Formatter<'_>, scope: SyncScope, ordering: Ordering) -> fmt::Result {
        let scope =
            (scope != SyncScope::System).then(|| quoted(self.func.cx.sync_scope_name(scope)));
        write!(f, "{} {}", optional(" syncscope(", scope, ")"), ordering.keyword())
    }

    fn access(
        &self,
        f: &mut Formatter<'_>,
        access: Access,
        failure: Option<Ordering>,
    ) -> fmt::Result {
        if access.is_atomic() {
            self.ordering(f, access.scope, access.ordering)?;
        }
        write!(
            f,
            "{}, align {}",
            optional(" ", failure.map(Ordering::keyword), ""),
            access.align.bytes()
        )
    }

    fn call(&self, f: &mut Formatter<'_>, inst: InstId, call: Call) -> fmt::Result {
        let (func, cx, printer) = (&self.func, self.func.cx, self.printer);
        let bundles = call.bundles.map_or(&[][..], |bundles| &cx.bundles[bundles]);
        let (args, mut bundled) =
            func.call_args(inst).split_at(func.call_args(inst).len() - cx.bundled_count(call));
        let args = args.iter().enumerate().map(|(index, &arg)| {
            let attrs = printer.attrs(" ", cx.param_attrs(call.attrs, index), "");
            format!("{}{attrs} {}", self.ty(func.type_of(arg)), self.value(arg))
        });
        let space = cx.address_space(func.type_of(func.callee(inst))).unwrap_or(0);
        let ty = if cx.is_variadic(call.signature) { call.signature } else { func[inst].ty };
        write!(
            f,
            "{}{}",
            convention(call.convention),
            printer.attrs("", cx.ret_attrs(call.attrs), " ")
        )?;
        write!(f, "{}{}{} ", address_space("", space), when(space != 0, " "), self.ty(ty))?;
        write!(f, "{}({})", self.value(func.callee(inst)), commas(args))?;
        printer.group(cx.attr_set_at(call.attrs, AttrSlot::Function)).fmt(f)?;
        for (index, &(tag, count)) in bundles.iter().enumerate() {
            let values = bundled.split_off(..count as usize).unwrap_or_default();
            write!(
                f,
                "{}{}({})",
                if index == 0 { " [ " } else { ", " },
                quoted(&cx[tag]),
                self.typed_list(values)
            )?;
        }
        f.write_str(when(!bundles.is_empty(), " ]"))
    }
}

fn mask_lanes(lanes: &[i32]) -> String {
    if lanes.iter().all(|&lane| lane == 0) {
        "zeroinitializer".to_owned()
    } else if lanes.iter().all(|&lane| lane < 0) {
        "poison".to_owned()
    } else {
        let lane =
            |&lane: &i32| if lane < 0 { "i32 poison".to_owned() } else { format!("i32 {lane}") };
        format!("<{}>", commas(lanes.iter().map(lane)))
    }
}
