//! Inlines the calls of `alwaysinline` functions, callees before their callers.
//!
//! Inlined code takes the source location of its call. Recursive calls stay calls.

use crate::entity::EntityVec;
use crate::ir::{
    Attr, BlockId, Body, Func, FuncMut, GlobalId, InstId, Module, Op, Position, TypeId, Value,
};

/// Nested inlining can double a function at each level, so it stops at this many instructions.
const MAX_INSTS: usize = 1 << 20;

pub(super) fn always_inline(module: &mut Module) {
    let mut entered = EntityVec::filled(module.cx.global_count(), false);
    let mut finished = entered.clone();
    let mut stack: Vec<_> =
        module.definitions().into_iter().rev().map(|function| (function, false)).collect();
    while let Some((caller, callees_done)) = stack.pop() {
        if !callees_done && std::mem::replace(&mut entered[caller], true) {
            continue;
        }
        let func = module.func(caller);
        let calls: Vec<_> =
            func.all_insts().filter_map(|inst| Some((inst, wanted_callee(func, inst)?))).collect();
        if !callees_done {
            stack.push((caller, true));
            stack.extend(calls.iter().map(|&(_, callee)| (callee, false)));
            continue;
        }
        let mut body = std::mem::take(&mut module.bodies[caller]);
        // Going backwards, splitting a block moves only what lies before the previous split.
        for &(call, callee) in calls.iter().rev().filter(|call| finished[call.1]) {
            if can_inline(module.func(callee)) && body.inst_count() < MAX_INSTS {
                let mut func = FuncMut { cx: &mut module.cx, body: &mut body, id: caller };
                inline(&mut func, call, &module.bodies[callee]);
            }
        }
        module.bodies[caller] = body;
        finished[caller] = true;
    }
}

fn wanted_callee(func: Func<'_>, inst: InstId) -> Option<GlobalId> {
    let callee = func.called_function(inst)?;
    let is_final = func.cx[callee].has_body && !func.cx[callee].linkage.is_interposable();
    (is_final && func.call_has(inst, Attr::AlwaysInline) && !func.call_has(inst, Attr::NoInline))
        .then_some(callee)
}

/// Leaves out what would need a copy of an argument or a saved stack.
fn can_inline(callee: Func<'_>) -> bool {
    let is_dynamic_alloca = |inst: InstId| {
        matches!(callee[inst].op, Op::Alloca { .. })
            && !(callee.block_of(inst) == callee.entry() && callee.operand(inst, 0).is_const())
    };
    !callee.cx.is_variadic(callee.global().value_type)
        && !(0..callee.param_count()).any(|index| callee.param_attrs(index).has(Attr::ByVal))
        && !callee.all_insts().any(is_dynamic_alloca)
}

fn inline(func: &mut FuncMut<'_>, call: InstId, callee: &Body) {
    // The code of a callee that is one block needs no branches around it.
    let is_straight = callee.next_block(callee.entry()).is_none()
        && callee[callee.terminator(callee.entry())].op == Op::Ret;
    let mut blocks = EntityVec::filled(callee.block_count(), func.block_of(call));
    let exit = (!is_straight).then(|| {
        let (before, exit) = (func.block_of(call), func.split_block(call, ""));
        callee
            .blocks()
            .for_each(|block| blocks[block] = func.add_block(callee.name(block), Some(exit)));
        let branch = func.terminator(before);
        func.set_operand(branch, 0, blocks[callee.entry()].into());
        exit
    });

    let mut copies = EntityVec::filled(callee.inst_count(), call);
    for inst in callee.all_insts().filter(|&inst| callee[inst].op != Op::Ret) {
        let copy = func.create(callee[inst].op, callee[inst].ty, &[]);
        func[copy].flags = callee[inst].flags;
        // Alias scopes hold within one call only.
        func[copy].metadata = func.cx.filter_attachments(callee[inst].metadata, |kind| {
            !matches!(kind, "alias.scope" | "noalias")
        });
        func.copy_location(call, copy);
        let at = match callee[inst].op {
            Op::Alloca { .. } => Position::Start(func.entry()),
            _ if is_straight => Position::Before(call),
            _ => Position::End(blocks[callee.block_of(inst)]),
        };
        func.insert(copy, at);
        copies[inst] = copy;
    }

    let args = func.call_args(call).to_vec();
    let translate = |value| match value {
        Value::Inst(inst) => copies[inst].into(),
        Value::Arg(index) => args[index as usize],
        Value::Block(block) => blocks[block].into(),
        _ => value,
    };
    let mut returns: Vec<(Option<Value>, BlockId)> = Vec::new();
    for inst in callee.all_insts() {
        let mut operands = callee.operands(inst).iter().copied().map(translate);
        match callee[inst].op {
            Op::Ret => returns.push((operands.next(), blocks[callee.block_of(inst)])),
            Op::Phi => callee.incoming(inst).for_each(|(value, block)| {
                func.add_incoming(copies[inst], translate(value), blocks[block])
            }),
            _ => func.set_operands(copies[inst], &operands.collect::<Vec<_>>()),
        }
    }
    finish_call(func, call, exit, &returns);
}

/// Leads each return to `exit`, and replaces the call with what they return.
fn finish_call(
    func: &mut FuncMut<'_>,
    call: InstId,
    exit: Option<BlockId>,
    returns: &[(Option<Value>, BlockId)],
) {
    if let Some(exit) = exit {
        for &(_, block) in returns {
            let branch =
                func.insert_new(Position::End(block), Op::Br, TypeId::VOID, &[exit.into()]);
            func.copy_location(call, branch);
        }
    }
    let ty = func[call].ty;
    if ty != TypeId::VOID {
        let result = match *returns {
            [] => func.cx.const_poison(ty).into(),
            [(Some(only), _)] => only,
            _ => {
                let phi = func.insert_new(Position::Before(call), Op::Phi, ty, &[]);
                let incoming = returns.iter().filter_map(|&(value, block)| Some((value?, block)));
                incoming.for_each(|(value, block)| func.add_incoming(phi, value, block));
                phi.into()
            }
        };
        func.replace_all_uses(call.into(), result);
    }
    func.erase(call);
}
