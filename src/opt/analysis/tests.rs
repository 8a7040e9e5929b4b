//! The expected values are what `opt -passes='print<...>'` and `-passes=aa-eval` print for the same function.

use std::sync::Arc;

use super::scev::ScalarEvolution;
use super::*;
use crate::cfg::Graph;
use crate::ir::{Contents, Func, InstId, Module, Op, Position, TypeId};

const SOURCE: &str = r#"
target triple = "nvptx64-nvidia-cuda"
declare void @fail() noreturn
define void @f(ptr noalias %p, ptr %q, ptr addrspace(3) %shared, ptr addrspace(1) %global, i32 %n) {
entry:
  %slot = alloca [8 x i32]
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %bad
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %wide = sext i32 %i to i64
  %even = shl i64 %wide, 1
  %odd = or disjoint i64 %even, 1
  %at_even = getelementptr inbounds i32, ptr %p, i64 %even
  %at_odd = getelementptr inbounds i32, ptr %p, i64 %odd
  %a = load i32, ptr %at_even
  %b = load i32, ptr %at_odd
  %c = load i64, ptr %at_even
  %d = load i32, ptr %q
  %e = load i32, ptr addrspace(3) %shared
  %g = load i32, ptr addrspace(1) %global
  %h = load i32, ptr %slot
  %field = and i32 %a, 240
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
bad:
  call void @fail()
  unreachable
done:
  ret void
}"#;

fn module() -> Module {
    Module::parse(SOURCE.as_bytes()).unwrap()
}

fn named(f: Func, name: &str) -> InstId {
    f.all_insts().find(|&inst| f.name(inst) == name).unwrap()
}

#[test]
fn expressions_are_in_llvms_form() {
    let mut module = module();
    let mut f = module.func_mut(module.definitions()[0]);
    let mut se = ScalarEvolution::new(&mut f);
    for (name, expected) in [
        ("i", "{0,+,1}<nuw><nsw><%loop>"),
        ("next", "{1,+,1}<nuw><nsw><%loop>"),
        ("odd", "{1,+,2}<nuw><nsw><%loop>"),
        ("at_even", "{%p,+,8}<nuw><%loop>"),
        ("field", "(16 * (zext i4 (trunc i32 (%a /u 16) to i4) to i32))<nuw><nsw>"),
    ] {
        let expr = se.get(named(se.f.view(), name));
        assert_eq!(se.show(expr), expected, "%{name}");
    }
    let count = se.backedges(se.loops.outermost()[0]).unwrap();
    assert_eq!(se.show(count), "(-1 + %n)");
}

#[test]
fn masks_and_shifts_give_known_bits() {
    let module = module();
    let f = module.func(module.definitions()[0]);
    assert_eq!(known_bits(f, named(f, "field").into()).zero, 0xffff_ff0f);
    assert_eq!(known_bits(f, named(f, "even").into()).min_trailing_zeros(), 1);
    assert!(is_known_non_zero(f, named(f, "odd").into()));
    assert!(!is_known_non_zero(f, named(f, "field").into()));
}

#[test]
fn accesses_are_told_apart_by_offset_object_and_space() {
    let module = module();
    let f = module.func(module.definitions()[0]);
    let alias = |pair: [&str; 2]| {
        let [a, b] = pair.map(|name| Location::of(f, named(f, name)).unwrap());
        AliasAnalysis::default().alias(f, a, b)
    };
    for pair in [["a", "b"], ["a", "d"], ["e", "g"], ["h", "d"]] {
        assert_eq!(alias(pair), AliasResult::No, "{pair:?}");
    }
    assert_eq!(alias(["c", "b"]), AliasResult::At(4));
    assert_eq!(alias(["d", "g"]), AliasResult::May);
}

#[test]
fn back_edges_are_likely_and_failures_are_not() {
    let module = module();
    let f = module.func(module.definitions()[0]);
    let probabilities = BranchProbabilities::new(f, &Loops::new(&f));
    assert_eq!(probabilities.get(f.entry(), 1).raw(), 0x800);
    assert_eq!(probabilities.get(f.block_of(named(f, "i")), 0).raw(), 0x7c00_0000);
}

#[test]
fn flow_analyses_last_until_an_edge_changes() {
    let mut module = module();
    let mut f = module.func_mut(module.definitions()[0]);
    let (before, field) = (f.dominators().clone(), named(f.view(), "field"));
    f.erase(field);
    assert!(Arc::ptr_eq(&before, f.dominators()) && may_have_loops(&f));

    let latch = f.terminator(f.block_of(named(f.view(), "more")));
    let exit = f.operand(latch, 2);
    f.set_operand(latch, 1, exit);
    assert!(!Arc::ptr_eq(&before, f.dominators()) && !may_have_loops(&f));
}

#[test]
fn the_census_errs_only_towards_yes() {
    let mut module = module();
    let mut f = module.func_mut(module.definitions()[0]);
    f.update_census();
    assert!(f.may_contain(Contents::ALLOCA) && !f.may_contain(Contents::FREEZE));

    let next = named(f.view(), "next");
    f.insert_new(Position::After(next), Op::Freeze, TypeId::I32, &[next.into()]);
    assert!(f.may_contain(Contents::FREEZE));
    f.update_census();
    assert!(f.may_contain(Contents::FREEZE) && !f.may_contain(Contents::ATOMIC));
}
