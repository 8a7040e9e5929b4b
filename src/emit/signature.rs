//! Function signatures, in declarations and definitions, and the directives of kernels.

use super::Emitter;
use super::abi::{Passing, VARARGS_ALIGN};
use super::names::Quoted;
use crate::ir::{Align, Attr, GlobalId, Linkage, Type, TypeId};
use crate::machine::{Inst, MachineFunction, Op, Operand, Symbol};
use crate::mc::OpcodeFlags;
use crate::ptx::Writer;
use crate::{Error, Result};

impl Emitter<'_> {
    /// Declares `function` under the name of `named`: itself, or an alias of it.
    pub(super) fn declaration(&self, out: &mut Writer, function: GlobalId, named: GlobalId) {
        self.up_to_name(out, function, named);
        out.push("\n");
        self.params(out, function, None);
        out.push(if self.never_returns(function) { "\n.noreturn;\n" } else { "\n;\n" });
    }

    /// The comments that open a definition. The last ones stay queued for its signature.
    pub(super) fn announce(&self, out: &mut Writer, function: GlobalId) {
        let name = self.cx.global_name(function);
        match name.strip_prefix('\x01').unwrap_or(name) {
            // ptxas takes some of these for the end of the comment, or of the file.
            raw if raw.bytes().any(|byte| !matches!(byte, b' '..=b'~')) => {
                out.comment(format_args!("-- Begin function {}", raw.escape_default()))
            }
            raw => out.comment(format_args!("-- Begin function {raw}")),
        };
        let linkage = self.cx[function].linkage;
        if !linkage.is_local() {
            out.push(if linkage.is_weak() { "\t// .weak\t" } else { "\t// .globl\t" });
            out.push(self.names[function].as_str()).end_line();
        }
        if name.is_empty() {
            let cx = self.cx;
            let earlier = cx.variables().chain(cx.aliases()).chain(cx.functions());
            let earlier = earlier.take_while(|&global| global != function);
            let slot = earlier.filter(|&global| cx.global_name(global).is_empty()).count();
            out.comment(format_args!("@{slot}"));
        } else {
            out.comment_with(|text| Quoted(name).push_to(text.push("@")));
        }
    }

    /// The head of a definition, up to its opening brace.
    pub(super) fn signature(
        &self,
        out: &mut Writer,
        function: GlobalId,
        code: &MachineFunction,
    ) -> Result<()> {
        let start = out.position();
        self.up_to_name(out, function, function);
        self.params(out, function, Some(code));
        out.push("\n");
        if self.cx[function].is_kernel() {
            self.kernel_directives(out, function).map_err(|error| self.locate(function, error))?;
        }
        if self.never_returns(function) {
            out.push(".noreturn");
        }
        out.end_raw(start);
        Ok(())
    }

    fn up_to_name(&self, out: &mut Writer, function: GlobalId, named: GlobalId) {
        let global = &self.cx[function];
        out.push(match global.linkage {
            _ if self.options.is_opencl() => "",
            Linkage::External if global.has_body => ".visible ",
            Linkage::External | Linkage::AvailableExternally => ".extern ",
            Linkage::Internal | Linkage::Private => "",
            _ => ".weak ",
        });
        out.push(if global.is_kernel() { ".entry " } else { ".func " });
        match self.abi.result(self.cx, function) {
            Some(Passing::Scalar { bits }) => write!(out, " (.param .b{bits} func_retval0) "),
            Some(Passing::Array { size, align }) => {
                write!(out, " (.param .align {} .b8 func_retval0[{size}]) ", align.bytes());
            }
            None => {}
        }
        out.push(self.names[named].as_str());
    }

    /// LLVM: `emitFunctionParamList`.
    fn params(&self, out: &mut Writer, function: GlobalId, code: Option<&MachineFunction>) {
        let signature = self.cx[function].value_type;
        let name = self.names[function].as_str();
        let count = self.cx.param_types(signature).len();
        let is_variadic = self.cx.is_variadic(signature);
        out.push("(");
        for index in 0..count {
            out.push(if index == 0 { "\n\t.param " } else { ",\n\t.param " });
            let passing = self.abi.param(self.cx, function, index);
            match passing {
                Passing::Array { align, .. } => {
                    _ = out.push(".align ").uint(align.bytes()).push(" .b8")
                }
                Passing::Scalar { bits } if self.cx[function].is_kernel() => {
                    match self.annotations.image(self.cx, function, index) {
                        Some(kind) if code.is_some_and(|code| names_image(code, index)) => {
                            write!(out, ".{}", kind.type_name());
                        }
                        Some(kind) => write!(out, ".u64 .ptr .{}", kind.type_name()),
                        None => self.kernel_param_type(out, function, index, bits),
                    }
                }
                Passing::Scalar { bits } => _ = out.push(".b").uint(bits.into()),
            }
            out.push(" ").push(name).push("_param_").uint(index as u64);
            if let Passing::Array { size, .. } = passing {
                out.push("[").uint(size).push("]");
            }
        }
        if is_variadic {
            out.push(if count == 0 { "\n" } else { ",\n" });
            write!(out, "\t.param .align {VARARGS_ALIGN} .b8 {name}_vararg[]");
        }
        out.push(if count > 0 || is_variadic { "\n)" } else { ")" });
    }

    /// A kernel's scalars keep their type, which the driver and ptxas make use of.
    fn kernel_param_type(&self, out: &mut Writer, kernel: GlobalId, index: usize, bits: u32) {
        let cx = self.cx;
        match cx[cx.param_types(cx[kernel].value_type)[index]] {
            Type::Ptr(space) => {
                write!(out, ".u{bits} .ptr");
                if let Some(space) = super::variable::state_space(space) {
                    write!(out, " .{space}");
                }
                let align = cx.param_attrs(cx[kernel].attrs, index).align().unwrap_or(Align::ONE);
                write!(out, " .align {}", align.bytes());
            }
            Type::Int(_) => write!(out, ".u{bits}"),
            _ => write!(out, ".f{bits}"),
        }
    }

    /// LLVM: `emitKernelFunctionDirectives`.
    fn kernel_directives(&self, out: &mut Writer, kernel: GlobalId) -> Result<()> {
        let attrs = self.cx.fn_attrs(self.cx[kernel].attrs);
        let numbers = |key: &str| -> Result<Vec<u32>> {
            let text = attrs.string(self.cx, key).unwrap_or_default();
            let parsed: Option<_> = text.split_terminator(',').take(3).map(parse_number).collect();
            parsed.ok_or_else(|| Error::invalid(format!("`{key}` takes numbers, not `{text}`")))
        };
        let directive = |out: &mut Writer, name: &str, numbers: &[u32]| {
            if !numbers.is_empty() {
                let numbers: Vec<_> = numbers.iter().map(u32::to_string).collect();
                writeln!(out, ".{name} {}", numbers.join(", "));
            }
        };
        let block_shape = numbers("nvvm.reqntid")?;
        directive(out, "reqntid", &block_shape);
        directive(out, "maxntid", &numbers("nvvm.maxntid")?);
        directive(out, "minnctapersm", &numbers("nvvm.minctasm")?);
        directive(out, "maxnreg", &numbers("nvvm.maxnreg")?);
        if self.options.target().sm().number() < 90 {
            return Ok(());
        }

        let cluster_shape = numbers("nvvm.cluster_dim")?;
        let blocks_are_clusters = attrs.string(self.cx, "nvvm.blocksareclusters").is_some();
        if !cluster_shape.is_empty() && !blocks_are_clusters {
            out.push(".explicitcluster\n");
        }
        // Zeros leave the shape to the launch.
        if cluster_shape.first() != Some(&0) {
            directive(out, "reqnctapercluster", &cluster_shape);
        }
        if blocks_are_clusters {
            if block_shape.is_empty() || cluster_shape.is_empty() {
                let message =
                    "`nvvm.blocksareclusters` needs `nvvm.reqntid` and `nvvm.cluster_dim`";
                return Err(Error::invalid(message));
            }
            if !self.options.target().has(90, 90) {
                let error = Error::unsupported("`nvvm.blocksareclusters` needs PTX 9.0");
                return Err(error.help("add `-mattr=+ptx90`"));
            }
            out.push(".blocksareclusters\n");
        }
        directive(out, "maxclusterrank", &numbers("nvvm.maxclusterrank")?);
        Ok(())
    }

    /// LLVM: `shouldEmitPTXNoReturn`.
    fn never_returns(&self, function: GlobalId) -> bool {
        let global = &self.cx[function];
        self.abi.has_noreturn()
            && self.cx.fn_attrs(global.attrs).has(Attr::NoReturn)
            && self.cx.return_type(global.value_type) == TypeId::VOID
            && !global.is_kernel()
    }
}

/// Whether an instruction takes a parameter itself for its image, rather than a handle from it.
fn names_image(code: &MachineFunction, index: usize) -> bool {
    let name = Operand::Symbol(Symbol::Param(index as u32));
    let kinds = OpcodeFlags::TEXTURE
        | OpcodeFlags::SURFACE_LOAD
        | OpcodeFlags::SURFACE_STORE
        | OpcodeFlags::IMAGE_QUERY;
    let has_image =
        |&inst: &Inst| matches!(code[inst].op, Op::Ptx(op) if op.flags().intersects(kinds));
    code.all_insts().filter(has_image).any(|inst| code.operands(inst).contains(&name))
}

fn parse_number(text: &str) -> Option<u32> {
    let text = text.trim();
    text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16)).ok()
}
