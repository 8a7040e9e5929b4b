//! `gpu-run FOLDER`: runs on a GPU the programs that `cargo xtask execute --keep FOLDER` left.
//!
//! Each `NAME.COMPILER.ptx` has a kernel `test(in, out)`, and `NAME.io` holds its input and then
//! the output that it must give. A fault spoils a process's use of the GPU, so the programs run in
//! child processes, and a new one goes on after each fault.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::{env, fs, thread};

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg, sys};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const WORKER: &str = "--worker";
const RIGHT: &str = "is right";
const FAULTS: &str = "faults";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [flag, files @ ..] if flag == WORKER => work(files),
        [folder] => survey(folder.as_ref()),
        _ => Err("usage: gpu-run FOLDER".into()),
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn survey(folder: &Path) -> Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.extend(Some(entry?.path()).filter(|path| path.extension() == Some("ptx".as_ref())));
    }
    if files.is_empty() {
        return Err(format!("there is no PTX in {}", folder.display()).into());
    }
    files.sort();
    // The driver's assembler takes nearly all of the time.
    let share = files.len().div_ceil(thread::available_parallelism()?.get());
    let verdicts = thread::scope(|scope| {
        let workers: Vec<_> =
            files.chunks(share).map(|files| scope.spawn(|| verdicts(files))).collect();
        let joined = workers.into_iter().map(|worker| worker.join().expect("no worker panics"));
        joined.collect::<Result<Vec<_>>>()
    })?;

    let mut counts = BTreeMap::<_, u32>::new();
    for (file, verdict) in files.iter().zip(verdicts.concat()) {
        let compiler = file.with_extension("").extension().unwrap_or_default().to_owned();
        if verdict != RIGHT {
            println!("{} {verdict}", file.display());
        }
        *counts.entry((compiler.display().to_string(), verdict)).or_default() += 1;
    }
    counts
        .iter()
        .for_each(|((compiler, verdict), count)| println!("{count:6} {compiler} {verdict}"));
    let is_ours_right =
        counts.keys().all(|(compiler, verdict)| compiler == "llc" || verdict == RIGHT);
    if is_ours_right { Ok(()) } else { Err("some of ptxmc's code went wrong".into()) }
}

/// One for each file, from as many child processes as it takes.
fn verdicts(files: &[PathBuf]) -> Result<Vec<String>> {
    let mut verdicts = Vec::new();
    while verdicts.len() < files.len() {
        let rest = &files[verdicts.len()..];
        let output = Command::new(env::current_exe()?).arg(WORKER).args(rest).output()?;
        if output.status.code() == Some(1) {
            return Err(String::from_utf8_lossy(&output.stderr).trim().into());
        }
        verdicts.extend(String::from_utf8(output.stdout)?.lines().map(String::from));
        verdicts.extend((!output.status.success()).then(|| "crashes the driver".to_owned()));
    }
    Ok(verdicts)
}

/// Prints the verdict on each file, up to the first that faults.
fn work(files: &[String]) -> Result<()> {
    // SAFETY: this only loads the driver's library, as any use of CUDA does.
    if !unsafe { sys::is_culib_present() } {
        return Err("no CUDA driver is installed, so there is no GPU to run on".into());
    }
    let context = CudaContext::new(0)?;
    for file in files {
        let verdict = run(&context, file.as_ref())?;
        println!("{verdict}");
        if verdict == FAULTS {
            break;
        }
    }
    Ok(())
}

fn run(context: &Arc<CudaContext>, file: &Path) -> Result<&'static str> {
    let values = fs::read(file.with_extension("").with_extension("io"))?;
    let (input, expected) = values.split_at(values.len() / 2);
    let Ok(module) = context.load_module(fs::read_to_string(file)?.into()) else {
        return Ok("does not load");
    };
    let (kernel, stream) = (module.load_function("test")?, context.default_stream());
    let (input, mut output) =
        (stream.clone_htod(input)?, stream.alloc_zeros::<u8>(expected.len())?);
    let one_thread =
        LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the kernel takes two buffers of this size.
    let launched =
        unsafe { stream.launch_builder(&kernel).arg(&input).arg(&mut output).launch(one_thread) };
    Ok(match launched.and_then(|_| stream.clone_dtoh(&output)) {
        Ok(output) if output == expected => RIGHT,
        Ok(_) => "is wrong",
        Err(_) => FAULTS,
    })
}
