//! A dot product: a grid-stride loop, a reduction within each warp, and one atomic sum a warp.

use ptxmc::ir::Module;
use ptxmc::ir::builder::{AddressSpace, Axis, IntPredicate, Ordering, RmwOp, Scope, Shuffle, Type};

/// `dot(x, y, len, result)` adds the dot product of two arrays of `f32` to `*result`.
pub fn build() -> ptxmc::Result<Module> {
    const GLOBAL: Type = Type::ptr(AddressSpace::Global);
    let mut module = Module::new();
    let mut f = module.kernel("dot", &[GLOBAL, GLOBAL, Type::I32, GLOBAL])?;
    f.max_threads([256, 1, 1]);
    let [x, y, len, result] = [0, 1, 2, 3].map(|index| f.param(index));

    let (blocks, threads) = (f.grid_size(Axis::X), f.block_size(Axis::X));
    let stride = f.mul(blocks, threads);
    let (first, zero) = (f.global_thread_index(Axis::X), f.zero(Type::F32));
    let (index, sum) = (f.variable(first), f.variable(zero));
    f.while_loop(
        |f| {
            let i = f.get(index);
            f.icmp(IntPredicate::Slt, i, len)
        },
        |f| {
            let (i, so_far) = (f.get(index), f.get(sum));
            let [a, b] = [x, y].map(|array| {
                let address = f.index(Type::F32, array, i);
                f.load(Type::F32, address)
            });
            let total = f.intrinsic("llvm.fma", None, &[a, b, so_far]);
            f.set(sum, total);
            let next = f.add(i, stride);
            f.set(index, next);
        },
    );

    let mut total = f.get(sum);
    for distance in [16, 8, 4, 2, 1] {
        let distance = f.int(Type::I32, distance);
        let other = f.shuffle(Shuffle::Down, total, distance);
        total = f.add(total, other);
    }
    let (lane, zero) = (f.nvvm(ptxmc::ir::Nvvm::read_ptx_sreg_laneid, &[]), f.zero(Type::I32));
    let is_first = f.icmp(IntPredicate::Eq, lane, zero);
    f.if_then(is_first, |f| {
        f.atomic_update(RmwOp::FAdd, result, total, Ordering::Monotonic, Scope::Device)
    });
    f.finish()?;
    Ok(module)
}
