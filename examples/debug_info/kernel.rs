//! A kernel that says where in `norm.toy` each of its instructions and variables comes from.

use ptxmc::ir::Module;
use ptxmc::ir::builder::{Axis, DebugLevel, Encoding, IntPredicate, Type};

/// The program that a frontend might have read:
///
/// ```text
///  1  fn square(v: f32) -> f32 {
///  2      v * v
///  3  }
///  4
///  5  kernel norm(data: *f32, len: i32) {
///  6      var sum = 0.0
///  7      var i = thread
///  8      while i < len {
///  9          let item = data[i]
/// 10          sum += square(item)
/// 11          i += threads
/// 12      }
/// 13      data[thread] = sum
/// 14  }
/// ```
pub fn build(level: DebugLevel) -> ptxmc::Result<Module> {
    const FILE: &str = "norm.toy";
    let mut module = Module::new();
    module.enable_debug_info(FILE, level);
    let mut f = module.kernel("norm", &[Type::PTR, Type::I32])?;
    f.source_function("norm", FILE, 5);
    let float = f.number_type("f32", Encoding::Float, 32);
    let int = f.number_type("i32", Encoding::Signed, 32);
    let pointer = f.pointer_type(float);
    f.source_param(0, "data", pointer);
    f.source_param(1, "len", int);
    let (data, len) = (f.param(0), f.param(1));

    f.source_location(6, 5);
    let zero = f.zero(Type::F32);
    let sum = f.source_variable(zero, "sum", float);
    f.source_location(7, 13);
    let thread = f.thread_index(Axis::X);
    let index = f.source_variable(thread, "i", int);
    f.while_loop(
        |f| {
            f.source_location(8, 13);
            let i = f.get(index);
            f.icmp(IntPredicate::Slt, i, len)
        },
        |f| {
            f.source_block(|f| {
                f.source_location(9, 20);
                let i = f.get(index);
                let address = f.index(Type::F32, data, i);
                let item = f.load(Type::F32, address);
                f.source_variable(item, "item", float);
                f.source_location(10, 16);
                let squared = f.source_inlined("square", FILE, 1, |f| {
                    f.source_location(2, 7);
                    f.mul(item, item)
                });
                let so_far = f.get(sum);
                let total = f.add(so_far, squared);
                f.set(sum, total);
                f.source_location(11, 11);
                let threads = f.block_size(Axis::X);
                let next = f.add(i, threads);
                f.set(index, next);
            })
        },
    );

    f.source_location(13, 18);
    let (address, total) = (f.index(Type::F32, data, thread), f.get(sum));
    f.store(address, total);
    f.source_location(14, 1);
    f.finish()?;
    Ok(module)
}
