//! Instruction selection through a DAG for each block, with llc's stages.
//!
//! Expects verified IR that the passes of `opt` have prepared. Each block is built into a graph,
//! combined, legalized, selected and scheduled, and leaves machine instructions in SSA form.
//! `-print-after=dag` shows the graph after each stage.

mod analysis;
mod build;
mod combine;
mod env;
mod graph;
mod legality;
mod legalize;
mod memo;
mod schedule;
mod select;

use std::fmt::Write;
use std::sync::Arc;

use self::build::{BlockState, Builder, FunctionState, LiveOut};
use self::combine::{Level, Worklist};
pub(crate) use self::env::Env;
pub(crate) use self::graph::*;
pub(crate) use self::legality::{Action, TypeAction};
use self::memo::Memo;
pub(crate) use self::memo::SharedMemo;
use self::schedule::{Emitter, Scheduler};
use crate::cfg::Graph;
use crate::emit::abi::Abi;
use crate::ir::Func;
use crate::machine::{MachineFunction, VReg};
use crate::{Options, Result};

/// Selects instructions for one function after another, in the same memory.
#[derive(Default)]
pub(crate) struct Selector {
    dag: Option<Dag>,
    function: FunctionState,
    block: BlockState,
    stages: Stages,
    /// The memo pays only where there is enough code to repeat itself.
    has_memo: bool,
}

/// The memory of the stages that follow the builder.
#[derive(Default)]
struct Stages {
    memo: Memo,
    worklist: Worklist,
    /// What the current block puts in registers that outlive it.
    live_out: Vec<(VReg, LiveOut)>,
    scheduler: Scheduler,
    emitter: Emitter,
}

impl Selector {
    /// Forgets the last module, and gets ready for one of this many instructions.
    pub(crate) fn start_module(&mut self, insts: usize, shared: Option<Arc<SharedMemo>>) {
        const LEAST_INSTS_FOR_MEMO: usize = 300;
        self.block.clear();
        self.stages.memo = Memo::new(shared);
        // Most tests are small.
        self.has_memo = insts >= LEAST_INSTS_FOR_MEMO || cfg!(debug_assertions);
    }

    /// Fills an empty machine function with what llc has after `nvptx-isel`.
    pub(crate) fn select(
        &mut self,
        f: Func,
        abi: &Abi,
        options: &Options,
        machine: &mut MachineFunction,
        log: &mut String,
    ) -> Result<()> {
        let env = Env::new(f, options);
        let dag = self.dag.get_or_insert_with(|| Dag::new(env));
        dag.env = env;
        self.stages.memo.start_function(env);
        dag.frame.clear();
        dag.jump_tables.clear();
        let mut builder =
            Builder::new(f, abi, options, dag, machine, &mut self.function, &mut self.block)?;
        let mut log = options.flags().print_after.iter().any(|name| name == "dag").then_some(log);
        let uses_memo = self.has_memo && log.is_none() && !builder.has_debug_info();
        for &block in f.body.cfg().reverse_post_order() {
            builder.enter(block, uses_memo);
            if uses_memo && self.stages.memo.copy_by_outline(&mut builder, block) {
                builder.connect_phis();
                continue;
            }
            builder.ir_block(block)?;
            loop {
                builder.finish();
                self.stages.run(&mut builder, uses_memo, &mut log).map_err(|error| {
                    f.locate(builder.dag.blamed.take().unwrap_or(f.terminator(block)), error)
                })?;
                builder.connect_phis();
                if !builder.deferred() {
                    break;
                }
            }
        }
        builder.place_parameter_values();
        for slot in &dag.frame {
            machine.new_frame_object(slot.size, slot.align.into(), slot.source);
        }
        Ok(())
    }
}

impl Stages {
    /// Gives the block that was just built its instructions. LLVM: `CodeGenAndEmitDAG`.
    fn run(
        &mut self,
        builder: &mut Builder,
        uses_memo: bool,
        log: &mut Option<&mut String>,
    ) -> Result<()> {
        let is_loop = builder.machine[builder.block].has_successor(builder.block);
        if uses_memo && self.memo.copy_by_shape(builder, is_loop) {
            return Ok(());
        }
        self.live_out.clear();
        lower(builder, &mut self.worklist, &mut self.live_out, log)?;
        let order = self.scheduler.run(builder.dag, is_loop);
        self.emitter.run(builder.dag, order, builder.machine, builder.block);
        self.live_out.iter().for_each(|&(reg, facts)| builder.set_live_out(reg, facts));
        self.memo.remember(builder, &self.live_out);
        Ok(())
    }
}

/// Takes a graph from IR operations to selected nodes.
fn lower(
    builder: &mut Builder,
    worklist: &mut Worklist,
    live_out: &mut Vec<(VReg, LiveOut)>,
    log: &mut Option<&mut String>,
) -> Result<()> {
    let (name, block) =
        (builder.f.cx.global_name(builder.f.id), builder.machine[builder.block].number);
    let mut show = |stage: &str, dag: &Dag| {
        if let Some(log) = log {
            // Writing to a `String` cannot fail.
            let _ = write!(log, "== {name} block {block} after {stage}\n{dag}");
        }
    };
    let dag = &mut *builder.dag;
    show("build", dag);
    combine::run(dag, worklist, Level::BeforeTypes)?;
    show("combine1", dag);
    let changed = legalize::types(dag)?;
    dag.needs_legal_types = true;
    if changed {
        show("types", dag);
        combine::run(dag, worklist, Level::AfterTypes)?;
        show("combine-lt", dag);
    }
    if legalize::vectors(dag)? {
        legalize::types(dag)?;
        show("vectors", dag);
        combine::run(dag, worklist, Level::AfterVectors)?;
        show("combine-lv", dag);
    }
    legalize::operations(dag)?;
    show("legalize", dag);
    combine::run(dag, worklist, Level::AfterOperations)?;
    show("combine2", dag);
    if dag.env.optimizes() {
        live_out.extend(LiveOut::of_copies(dag));
    }
    select::run(dag)?;
    show("isel", dag);
    Ok(())
}
