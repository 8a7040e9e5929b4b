//! The builder.

use pretty_assertions::assert_eq;
use ptxmc::ir::builder::{
    AddressSpace, Axis, FunctionBuilder, IntPredicate, Ordering, Scope, Type, Value,
};
use ptxmc::ir::{Module, Nvvm};

use crate::parse;

/// Builds `void @f(i32, ptr)`, and checks that its text reads back unchanged.
fn build(body: impl FnOnce(&mut FunctionBuilder<'_>, Value, Value)) -> ptxmc::Result<String> {
    let mut module = Module::new();
    let mut f = module.kernel("f", &[Type::I32, Type::PTR])?;
    let (n, pointer) = (f.param(0), f.param(1));
    body(&mut f, n, pointer);
    f.finish()?;
    let text = module.to_string();
    assert_eq!(parse(&text).to_string(), text);
    Ok(text)
}

#[test]
fn only_variables_that_change_get_phis() {
    let text = build(|f, n, pointer| {
        let zero = f.zero(Type::I32);
        let (fixed, sum) = (f.variable(n), f.variable(zero));
        f.for_range(zero, n, |f, i| {
            let is_small = f.icmp(IntPredicate::Slt, i, n);
            f.if_then(is_small, |f| {
                let (a, b) = (f.get(sum), f.get(fixed));
                let total = f.add(a, b);
                f.set(sum, total);
            });
        });
        let total = f.get(sum);
        f.store(pointer, total);
    });
    // The counter and the sum at the head of the loop, and the sum after the branch.
    assert_eq!(text.unwrap().matches(" = phi ").count(), 3);
}

#[test]
fn both_arms_may_return() {
    let text = build(|f, n, _| {
        let condition = f.trunc(n, Type::BOOL);
        f.if_else(condition, |f| f.ret(None), |f| f.ret(None));
    });
    assert!(text.unwrap().contains("No predecessors!\n  unreachable"));
}

#[test]
fn gpu_operations_have_their_llvm_spelling() {
    let text = build(|f, n, pointer| {
        f.required_threads([32, 2, 1]);
        let size = f.block_size(Axis::Z);
        let (old, _) = f.compare_exchange(pointer, n, size, Ordering::AcqRel, Scope::Block);
        let pair = f.nvvm(Nvvm::match_all_sync_i32p, &[n, old]);
        let agreed = f.extract(pair, 1);
        f.inline_ptx("@$0 exit;", "b", &[], &[agreed]);
        f.set_contract(true);
        let halves = f.float(Type::F16.vector(2), 0.5);
        let square = f.mul(halves, halves);
        let size = f.nvvm(Nvvm::fabs, &[square]);
        let scratch = f.local_array(Type::F16.vector(2), 4);
        f.store(scratch, size);
    });
    let text = text.unwrap();
    for expected in [
        "@llvm.nvvm.read.ptx.sreg.ntid.z()",
        "syncscope(\"block\") acq_rel acquire, align 4",
        "call { i32, i1 } @llvm.nvvm.match.all.sync.i32p",
        "call void asm sideeffect \"@$0 exit;\", \"b\"(i1",
        "fmul contract <2 x half> splat (half 0xH3800)",
        "@llvm.nvvm.fabs.v2f16",
        "entry:\n  %2 = alloca [4 x <2 x half>], align 4",
        "\"nvvm.reqntid\"=\"32,2,1\"",
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}

#[test]
fn data_and_functions_are_shared_by_the_module() {
    let mut module = Module::new();
    let table = module.constant("table", Type::I16, &[1, 0, 2, 0]).unwrap();
    let later = module.declare("later", &[Type::ptr(AddressSpace::Constant)], None).unwrap();
    let mut f = module.kernel("kernel", &[]).unwrap();
    let address = f.address(table);
    f.call(later, &[address]);
    f.finish().unwrap();
    module.implement(later).unwrap().finish().unwrap();
    module.dynamic_shared("scratch").unwrap();

    let text = parse(module.to_string()).to_string();
    assert!(
        text.contains("@table = addrspace(4) constant [4 x i8] c\"\\01\\00\\02\\00\", align 2"),
        "{text}"
    );
    assert!(
        text.contains("define void @later")
            && text.contains("@scratch = external addrspace(3) global [0 x i8]"),
        "{text}"
    );
    assert!(module.implement(later).is_err() && module.global("table", Type::I8, 1).is_err());
}

#[test]
fn misuse_names_the_function_and_the_instruction() {
    type Misuse = fn(&mut FunctionBuilder<'_>, Value, Value);
    let cases: [(Misuse, &str); 9] = [
        (|f, n, p| _ = f.add(n, p), "must be integers of one type: `%2 = add i32 %0, ptr %1`"),
        (|f, n, _| f.store(n, n), "the address must be a pointer: `store i32 %0, i32 %0, align 4`"),
        (|f, n, _| f.if_then(n, |_| ()), "a branch needs an `i1`"),
        (|f, n, _| _ = f.nvvm(Nvvm::cp_async_wait_group, &[n]), "must be a constant"),
        (
            |f, _, p| _ = f.nvvm(Nvvm::sqrt_rn_f, &[p]),
            "`llvm.nvvm.sqrt.rn.f` has no form `float (ptr)`",
        ),
        (|f, _, _| _ = f.param(2), "there is no parameter 2"),
        (|f, _, _| _ = f.zero(Type::int(0)), "at least one bit"),
        (|f, _, _| _ = f.new_block("forgotten"), "`forgotten` does not end in a terminator"),
        (
            |f, n, p| {
                let variable = f.variable(n);
                f.set(variable, p)
            },
            "of type `i32` is set to a `ptr`",
        ),
    ];
    for (misuse, message) in cases {
        let error = build(misuse).unwrap_err();
        assert!(error.message().contains(message), "{error}");
        assert_eq!(error.function(), Some("f"));
    }
}

#[test]
fn a_value_cannot_leave_its_branch_or_its_function() {
    let error = build(|f, n, pointer| {
        let condition = f.trunc(n, Type::BOOL);
        let inside = f.if_then(condition, |f| f.neg(n));
        f.store(pointer, inside);
    });
    assert!(error.unwrap_err().message().contains("does not dominate"));

    let mut module = Module::new();
    let mut first = module.kernel("first", &[Type::I32]).unwrap();
    let stray = first.param(0);
    first.finish().unwrap();
    let mut second = module.kernel("second", &[Type::I32]).unwrap();
    second.neg(stray);
    assert!(second.finish().unwrap_err().message().contains("belongs to another function"));
}
