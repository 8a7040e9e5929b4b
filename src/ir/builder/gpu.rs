//! What only a GPU has: thread indices, barriers, shuffles, scoped atomics, intrinsics, inline PTX.

use super::{FunctionBuilder, Ordering, RmwOp, Type, Value};
use crate::Error;
use crate::ir::GlobalId;
use crate::ir::intrinsic::Signature;
use crate::ir::{Access, Attr, AttrSlot, Call, InlineAsm, Intrinsic, Nvvm, Op, SyncScope, TypeId};

/// A dimension of a block or of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The dimension along which the threads of a warp lie.
    X,
    /// The second dimension.
    Y,
    /// The third dimension.
    Z,
}

/// The threads that an atomic operation or a fence synchronizes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// Those of the same block.
    Block,
    /// Those of the same cluster, from sm_90.
    Cluster,
    /// Those of the same device.
    Device,
    /// Those of all devices and of the host.
    System,
}

impl Scope {
    fn lower(self) -> SyncScope {
        match self {
            Self::Block => SyncScope::Block,
            Self::Cluster => SyncScope::Cluster,
            Self::Device => SyncScope::Device,
            Self::System => SyncScope::System,
        }
    }
}

/// How a shuffle finds the lane to read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shuffle {
    /// The operand is the lane.
    Index,
    /// The operand is subtracted from the own lane.
    Up,
    /// The operand is added to the own lane.
    Down,
    /// The operand flips bits of the own lane.
    Xor,
}

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident = $x:ident $y:ident $z:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, axis: Axis) -> Value {
            self.nvvm([Nvvm::$x, Nvvm::$y, Nvvm::$z][axis as usize], &[])
        }
    )*};
}

/// Threads. Indices and sizes are [`Type::I32`].
impl FunctionBuilder<'_> {
    registers! {
        /// CUDA's `threadIdx`.
        thread_index = read_ptx_sreg_tid_x read_ptx_sreg_tid_y read_ptx_sreg_tid_z;
        /// CUDA's `blockIdx`.
        block_index = read_ptx_sreg_ctaid_x read_ptx_sreg_ctaid_y read_ptx_sreg_ctaid_z;
        /// CUDA's `blockDim`.
        block_size = read_ptx_sreg_ntid_x read_ptx_sreg_ntid_y read_ptx_sreg_ntid_z;
        /// CUDA's `gridDim`.
        grid_size = read_ptx_sreg_nctaid_x read_ptx_sreg_nctaid_y read_ptx_sreg_nctaid_z;
    }

    /// `blockIdx * blockDim + threadIdx`
    pub fn global_thread_index(&mut self, axis: Axis) -> Value {
        let (block, size, thread) =
            (self.block_index(axis), self.block_size(axis), self.thread_index(axis));
        let first = self.mul(block, size);
        self.add(first, thread)
    }

    /// CUDA's `__syncthreads`.
    pub fn barrier(&mut self) {
        let zero = self.int(Type::I32, 0);
        self.nvvm(Nvvm::barrier_cta_sync_aligned_all, &[zero]);
    }

    /// The [`Type::I32`] or [`Type::F32`] `value` of another lane. The whole warp must take part;
    /// [`Self::nvvm`] has the forms with a mask.
    pub fn shuffle(&mut self, mode: Shuffle, value: Value, operand: Value) -> Value {
        let (int, float) = match mode {
            Shuffle::Index => (Nvvm::shfl_sync_idx_i32, Nvvm::shfl_sync_idx_f32),
            Shuffle::Up => (Nvvm::shfl_sync_up_i32, Nvvm::shfl_sync_up_f32),
            Shuffle::Down => (Nvvm::shfl_sync_down_i32, Nvvm::shfl_sync_down_f32),
            Shuffle::Xor => (Nvvm::shfl_sync_bfly_i32, Nvvm::shfl_sync_bfly_f32),
        };
        let intrinsic = if self.is_float(value) { float } else { int };
        let all_lanes = self.int(Type::I32, -1);
        let furthest_lane = self.int(Type::I32, if mode == Shuffle::Up { 0 } else { 31 });
        self.nvvm(intrinsic, &[all_lanes, value, operand, furthest_lane])
    }
}

/// Launch bounds of a kernel.
impl FunctionBuilder<'_> {
    /// Promises that a block has at most the product of these sizes in threads: `.maxntid`.
    pub fn max_threads(&mut self, sizes: [u32; 3]) {
        self.launch_bound("nvvm.maxntid", &sizes);
    }

    /// Demands exactly this shape of block: `.reqntid`.
    pub fn required_threads(&mut self, sizes: [u32; 3]) {
        self.launch_bound("nvvm.reqntid", &sizes);
    }

    /// Asks for room for this many blocks on one multiprocessor: `.minnctapersm`.
    pub fn min_blocks(&mut self, count: u32) {
        self.launch_bound("nvvm.minctasm", &[count]);
    }

    /// Limits the registers of a thread: `.maxnreg`.
    pub fn max_registers(&mut self, count: u32) {
        self.launch_bound("nvvm.maxnreg", &[count]);
    }

    fn launch_bound(&mut self, name: &str, numbers: &[u32]) {
        if numbers.contains(&0) || !self.module.cx[self.id].is_kernel() {
            self.fail(Error::invalid(format!("`{name}` needs a kernel, and numbers above zero")));
            return;
        }
        let numbers: Vec<_> = numbers.iter().map(u32::to_string).collect();
        self.module.cx.set_string_attr(self.id, AttrSlot::Function, name, &numbers.join(","));
    }
}

/// Atomics.
impl FunctionBuilder<'_> {
    /// Updates memory in one step, and gives the value that was there.
    pub fn atomic_update(
        &mut self,
        op: RmwOp,
        address: Value,
        value: Value,
        ordering: Ordering,
        scope: Scope,
    ) -> Value {
        let ty = self.value_type(value);
        self.infer(Op::AtomicRmw(op, self.atomic(ty, ordering, scope)), &[address, value])
    }

    /// Stores `new` if `expected` is there. Gives the value that was there, and whether it stored.
    pub fn compare_exchange(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        ordering: Ordering,
        scope: Scope,
    ) -> (Value, Value) {
        let failure = match ordering {
            Ordering::Release => Ordering::Monotonic,
            Ordering::AcqRel => Ordering::Acquire,
            _ => ordering,
        };
        let ty = self.value_type(new);
        let op = Op::CmpXchg { access: self.atomic(ty, ordering, scope), failure, weak: false };
        let pair = self.infer(op, &[address, expected, new]);
        (self.extract(pair, 0), self.extract(pair, 1))
    }

    /// An atomic [`Self::load`].
    pub fn atomic_load(
        &mut self,
        ty: Type,
        address: Value,
        ordering: Ordering,
        scope: Scope,
    ) -> Value {
        let ty = self.intern(ty);
        self.append(Op::Load(self.atomic(ty, ordering, scope)), ty, &[address])
    }

    /// An atomic [`Self::store`].
    pub fn atomic_store(&mut self, address: Value, value: Value, ordering: Ordering, scope: Scope) {
        let ty = self.value_type(value);
        self.infer(Op::Store(self.atomic(ty, ordering, scope)), &[value, address]);
    }

    /// Orders the accesses before it against those after it.
    pub fn fence(&mut self, ordering: Ordering, scope: Scope) {
        self.infer(Op::Fence { ordering, scope: scope.lower() }, &[]);
    }

    fn atomic(&self, ty: TypeId, ordering: Ordering, scope: Scope) -> Access {
        Access { ordering, scope: scope.lower(), ..self.access(ty) }
    }
}

/// Intrinsics and inline PTX. Several results are taken apart with [`Self::extract`].
impl FunctionBuilder<'_> {
    /// Calls an NVVM intrinsic whose arguments settle the type of its result.
    pub fn nvvm(&mut self, intrinsic: Nvvm, args: &[Value]) -> Value {
        self.call_intrinsic(Intrinsic::Nvvm(intrinsic), None, args)
    }

    /// Calls an intrinsic by its name without type suffixes, such as `llvm.sqrt` or `llvm.umin`.
    /// `result` is needed only where the arguments do not settle it, as for `llvm.fptosi.sat`.
    ///
    /// ```
    /// # use ptxmc::ir::{Module, builder::Type};
    /// # let mut module = Module::new();
    /// let mut f = module.function("root", &[Type::F64], Some(Type::F64))?;
    /// let x = f.param(0);
    /// let root = f.intrinsic("llvm.sqrt", None, &[x]);
    /// f.ret(Some(root));
    /// f.finish()?;
    /// assert!(module.to_string().contains("call double @llvm.sqrt.f64(double %0)"));
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    pub fn intrinsic(&mut self, name: &str, result: Option<Type>, args: &[Value]) -> Value {
        let result = result.map(|result| self.intern(result));
        match Intrinsic::lookup(name).filter(|intrinsic| intrinsic.name() == name) {
            Some(intrinsic) => self.call_intrinsic(intrinsic, result, args),
            None => self.fail(Error::invalid(format!("there is no intrinsic `{name}`"))),
        }
    }

    fn call_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        result: Option<TypeId>,
        args: &[Value],
    ) -> Value {
        let types = self.value_types(args);
        let cx = &self.module.cx;
        let is_same = |&(last, has_result): &(GlobalId, bool)| {
            let signature = cx[last].value_type;
            cx[last].intrinsic == Some(intrinsic)
                && cx.param_types(signature) == &types[..]
                && result == has_result.then(|| cx.return_type(signature))
        };
        let known = self.last_intrinsic.filter(is_same).map(|last| Ok(last.0));
        let callee = match known.unwrap_or_else(|| self.declare_for(intrinsic, result, &types)) {
            Ok(callee) => callee,
            Err(message) => return self.fail(Error::invalid(message)),
        };
        self.last_intrinsic = Some((callee, result.is_some()));
        let callee = &self.module.cx[callee];
        self.append_call(Call::plain(callee.value_type), self.wrap(callee.address), args)
    }

    /// Declares the form of an intrinsic that takes arguments of these types.
    fn declare_for(
        &mut self,
        intrinsic: Intrinsic,
        result: Option<TypeId>,
        types: &[TypeId],
    ) -> Result<GlobalId, String> {
        let (cx, forms, name) = (self.cx(), Signature::of(intrinsic), intrinsic.name());
        let result = result.or_else(|| forms.result_type(cx, types)).ok_or_else(|| {
            format!("the arguments of `{name}` do not settle the type of its result")
        })?;
        let signature = cx.function_type(result, types, false);
        let declared = forms
            .overloads(cx, signature)
            .map(|overloads| cx.declare_intrinsic(intrinsic, &overloads, signature));
        declared
            .filter(|&callee| cx[callee].value_type == signature)
            .ok_or_else(|| format!("`{name}` has no form `{}`", cx.display_type(signature)))
    }

    /// Inline PTX, which is never moved or removed. `$0`, `$1` and so on in `text` name the
    /// results and then the arguments; `constraints` are LLVM's.
    ///
    /// ```
    /// # use ptxmc::ir::{Module, builder::Type};
    /// # let mut module = Module::new();
    /// let mut f = module.function("lane", &[], Some(Type::I32))?;
    /// let lane = f.inline_ptx("mov.u32 $0, %laneid;", "=r", &[Type::I32], &[]);
    /// f.ret(Some(lane));
    /// f.finish()?;
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    pub fn inline_ptx(
        &mut self,
        text: &str,
        constraints: &str,
        results: &[Type],
        args: &[Value],
    ) -> Value {
        let results: Vec<_> = results.iter().map(|&result| self.intern(result)).collect();
        let cx = self.cx();
        let (text, constraints) = (cx.symbol(text), cx.symbol(constraints));
        let asm =
            cx.const_asm(InlineAsm { text, constraints, side_effects: true, align_stack: false });
        let attrs = cx.edit_attrs(Default::default(), AttrSlot::Function, |attrs| {
            attrs.add(Attr::Convergent)
        });
        let result = cx.tuple_type(&results);
        let call = Call { attrs, ..Call::plain(self.signature(result, args)) };
        self.append_call(call, self.wrap(asm), args)
    }
}
