//! Builds kernels and device functions from Rust, with no IR text in between.
//!
//! Start with [`Module::new`] and [`Module::kernel`]. Mutable [`Variable`]s become SSA values when
//! the function is finished, and closures give structure to branches and loops. What is built
//! prints as text that llc 22 reads, and compiles to the PTX that llc makes of that text.
//!
//! ```
//! use ptxmc::ir::Module;
//! use ptxmc::ir::builder::{Axis, IntPredicate, Type};
//!
//! let mut module = Module::new();
//! let mut f = module.kernel("double", &[Type::PTR, Type::I32])?;
//! let (data, len) = (f.param(0), f.param(1));
//! let i = f.global_thread_index(Axis::X);
//! let in_bounds = f.icmp(IntPredicate::Slt, i, len);
//! f.if_then(in_bounds, |f| {
//!     let address = f.index(Type::F32, data, i);
//!     let value = f.load(Type::F32, address);
//!     let doubled = f.add(value, value);
//!     f.store(address, doubled);
//! });
//! f.finish()?;
//! assert!(module.to_string().contains("define ptx_kernel void @double"));
//! # Ok::<(), ptxmc::Error>(())
//! ```
//!
//! The methods that add instructions cannot fail. [`FunctionBuilder::finish`] reports the first
//! misuse, with the function and the instruction.

mod control;
mod function;
mod gpu;
mod ops;
mod source;
mod ssa;
mod types;

pub use function::{Block, FunctionBuilder, Value, Variable};
pub use gpu::{Axis, Scope, Shuffle};
pub use source::{DebugLevel, Encoding, SourceType};
pub use types::{AddressSpace, Type};

pub use super::inst::{FloatPredicate, IntPredicate, Ordering, RmwOp};
use super::{Attr, AttrSlot, CallingConv, GlobalId, GlobalKind, Linkage, Module, TypeId, verify};
use crate::{Error, Result};

/// Dynamic shared memory is aligned for any vector access.
const DYNAMIC_SHARED_ALIGN: super::Align = super::Align::from_log2(4);

/// A function of a module, for [`FunctionBuilder::call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(GlobalId);

/// An array of a module, for [`FunctionBuilder::address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Data(GlobalId);

/// Adding functions and data. Each method fails if the name is empty or taken, or if a type is
/// not one that LLVM has.
impl Module {
    /// Starts a kernel.
    pub fn kernel(&mut self, name: &str, params: &[Type]) -> Result<FunctionBuilder<'_>> {
        let Function(id) = self.declare(name, params, None)?;
        self.cx[id].convention = CallingConv::PTX_KERNEL;
        Ok(FunctionBuilder::new(self, id))
    }

    /// Starts a device function.
    pub fn function(
        &mut self,
        name: &str,
        params: &[Type],
        result: Option<Type>,
    ) -> Result<FunctionBuilder<'_>> {
        let Function(id) = self.declare(name, params, result)?;
        Ok(FunctionBuilder::new(self, id))
    }

    /// Declares a device function that is defined elsewhere, such as libdevice's `__nv_sinf`, or
    /// later, with [`Self::implement`].
    pub fn declare(
        &mut self,
        name: &str,
        params: &[Type],
        result: Option<Type>,
    ) -> Result<Function> {
        let params =
            params.iter().map(|param| param.intern(&mut self.cx)).collect::<Result<Vec<_>>>()?;
        let result = result.map_or(Ok(TypeId::VOID), |result| result.intern(&mut self.cx))?;
        let signature = self.cx.function_type(result, &params, false);
        let id = self.add_named(name, GlobalKind::Function, signature, AddressSpace::Generic)?;
        // Any function may reach a barrier, so no call may be moved across a branch.
        self.cx[id].attrs = self.cx.edit_attrs(Default::default(), AttrSlot::Function, |attrs| {
            attrs.add(Attr::Convergent);
            attrs.add(Attr::NoUnwind);
        });
        Ok(Function(id))
    }

    /// Starts the body of a function that is only declared so far.
    pub fn implement(&mut self, function: Function) -> Result<FunctionBuilder<'_>> {
        let is_open = self.cx.globals.get(function.0).is_some_and(|global| {
            global.is_function() && !global.has_body && global.intrinsic.is_none()
        });
        super::typing::require(
            is_open,
            "the function has a body already, or belongs to another module",
        )?;
        Ok(FunctionBuilder::new(self, function.0))
    }

    /// Adds an array in shared memory, with no initial value.
    pub fn shared(&mut self, name: &str, element: Type, len: u64) -> Result<Data> {
        let (id, ty) = self.add_array(name, element, len, AddressSpace::Shared)?;
        self.cx[id].linkage = Linkage::Internal;
        self.cx[id].initializer = Some(self.cx.const_undef(ty));
        Ok(Data(id))
    }

    /// Names the shared memory whose size is chosen at launch.
    pub fn dynamic_shared(&mut self, name: &str) -> Result<Data> {
        let (id, _) = self.add_array(name, Type::I8, 0, AddressSpace::Shared)?;
        self.cx[id].align = Some(DYNAMIC_SHARED_ALIGN);
        Ok(Data(id))
    }

    /// Adds an array of zeros in global memory, which the host can find by name.
    pub fn global(&mut self, name: &str, element: Type, len: u64) -> Result<Data> {
        let (id, ty) = self.add_array(name, element, len, AddressSpace::Global)?;
        self.cx[id].initializer = Some(self.cx.const_zero(ty));
        self.cx[id].externally_initialized = true;
        Ok(Data(id))
    }

    /// Adds an array in constant memory: `bytes`, little-endian, aligned for `element`.
    pub fn constant(&mut self, name: &str, element: Type, bytes: &[u8]) -> Result<Data> {
        let element = element.intern(&mut self.cx)?;
        let (id, _) = self.add_array(name, Type::I8, bytes.len() as u64, AddressSpace::Constant)?;
        self.cx[id].initializer = Some(self.cx.const_bytes(bytes));
        self.cx[id].align = Some(self.cx.abi_align(element));
        self.cx[id].is_constant = true;
        Ok(Data(id))
    }

    fn array_type(&mut self, element: Type, len: u64) -> Result<TypeId> {
        let element = element.intern(&mut self.cx)?;
        verify::check_size(self.cx.alloc_size(element).saturating_mul(len))?;
        Ok(self.cx.array_type(element, len))
    }

    fn add_array(
        &mut self,
        name: &str,
        element: Type,
        len: u64,
        space: AddressSpace,
    ) -> Result<(GlobalId, TypeId)> {
        let ty = self.array_type(element, len)?;
        let id = self.add_named(name, GlobalKind::Variable, ty, space)?;
        self.cx[id].align = Some(self.cx.abi_align(ty));
        Ok((id, ty))
    }

    fn add_named(
        &mut self,
        name: &str,
        kind: GlobalKind,
        ty: TypeId,
        space: AddressSpace,
    ) -> Result<GlobalId> {
        if name.is_empty() || name.starts_with("llvm.") || name.contains('\0') {
            Err(Error::invalid(format!("`{name}` cannot be the name of a function or of data")))
        } else if self.cx.find_global(name).is_some() {
            Err(Error::invalid(format!("the module already has something called `{name}`")))
        } else {
            Ok(self.cx.add_global(name, kind, ty, space as u32))
        }
    }
}
