//! Modules that grow in one direction. Needs only `std`, so that the xtask can share it.

pub struct Shape {
    pub name: &'static str,
    /// A size that is large for real code.
    pub size: usize,
    pub ir: fn(usize) -> String,
}

const fn shape(name: &'static str, size: usize, ir: fn(usize) -> String) -> Shape {
    Shape { name, size, ir }
}

pub const SHAPES: &[Shape] = &[
    shape("functions", 2000, functions),
    shape("blocks", 1000, |n| chain(n, DIAMOND)),
    shape("straight-blocks", 2000, |n| chain(n, "br label %b#\nb#: %v# = mul i32 %v^, %v0\n")),
    shape("early-exits", 1000, early_exits),
    shape("arithmetic", 3000, |n| chain(n, ARITHMETIC)),
    shape("memory", 1000, |n| chain(n, MEMORY)),
    shape("calls", 1000, |n| chain(n, "%v# = call i32 @next(i32 %v^)\n")),
    shape("selects", 1000, |n| chain(n, SELECT)),
    shape("atomics", 300, |n| chain(n, "%v# = atomicrmw nand ptr %p, i32 %v^ monotonic\n")),
    shape("divisions", 300, |n| chain(n, DIVISION)),
    shape("equal-chains", 3000, equal_chains),
    shape("aggregates", 1000, aggregates),
    shape("addresses", 2000, addresses),
    shape("stack-slots", 1000, stack_slots),
    shape("live-values", 1000, live_values),
    shape("phi-inputs", 1000, phi_inputs),
    shape("dense-switch", 1000, |n| switch(n, 1)),
    shape("sparse-switch", 1000, |n| switch(n, 1009)),
    shape("loops", 200, loops),
    shape("loop-depth", 20, loop_nest),
    shape("parameters", 500, parameters),
    shape("globals", 5000, globals),
    shape("linked-globals", 5000, linked_globals),
    shape("initializer-bytes", 1_000_000, initializer_bytes),
    shape("initializer-words", 100_000, initializer_words),
    shape("inline-asm", 50_000, inline_asm),
    shape("source-lines", 2000, source_lines),
    shape("metadata", 20_000, metadata),
];

/// `template` for 1 to `count`, with `#` for the number, `^` for the one before and `~` for the
/// one after.
fn each(count: usize, template: &str) -> String {
    let line = |i: usize| {
        let [before, this, after] = [i - 1, i, i + 1].map(|number| number.to_string());
        template.replace('^', &before).replace('#', &this).replace('~', &after)
    };
    (1..=count).map(line).collect()
}

/// A function of `%p` and `%v0` whose entry is `%b0`.
fn function(body: &str) -> String {
    format!("declare i32 @next(i32)\ndefine i32 @f(ptr %p, i32 %v0) {{\nb0:\n{body}\n}}\n")
}

/// A function in which each step computes `%v#` from `%v^`.
fn chain(n: usize, step: &str) -> String {
    function(&format!("{}ret i32 %v{n}", each(n, step)))
}

const DIAMOND: &str = "%c# = icmp ult i32 %v^, #
    br i1 %c#, label %t#, label %b#
t#: %w# = load volatile i32, ptr %p
    br label %b#
b#: %v# = phi i32 [ %v^, %b^ ], [ %w#, %t# ]\n";

const ARITHMETIC: &str = "%a# = mul i32 %v^, %v0
    %s# = lshr i32 %a#, 3
    %x# = xor i32 %s#, %v^
    %v# = add i32 %x#, #\n";

const MEMORY: &str = "%q# = getelementptr inbounds i32, ptr %p, i64 #
    %w# = load i32, ptr %q#
    %v# = add i32 %v^, %w#
    store i32 %v#, ptr %q#\n";

const SELECT: &str = "%c# = icmp ult i32 %v^, #
    %m# = and i32 %v^, %v0
    %v# = select i1 %c#, i32 %m#, i32 %v0\n";

/// From `-O1`, each splits its block for a 32-bit path.
const DIVISION: &str = "%w# = load volatile i64, ptr %p
    %e# = sext i32 %v^ to i64
    %d# = sdiv i64 %w#, %e#
    %v# = trunc i64 %d# to i32\n";

fn aggregates(n: usize) -> String {
    let step = "%a# = insertvalue { i32, i32 } %a^, i32 %v^, 0
        %w# = extractvalue { i32, i32 } %a#, 1
        %v# = xor i32 %w#, #\n";
    function(&format!("%a0 = load {{ i32, i32 }}, ptr %p\n{}ret i32 %v{n}", each(n, step)))
}

/// Two chains that turn out to have one start, so that each link merges with its twin.
fn equal_chains(n: usize) -> String {
    let start = "%w = load i32, ptr %p\n%t = add i32 %v0, %w\n%u0 = sub i32 %t, %w\n";
    let steps = each(n, "%v# = mul i32 %v^, %w\n%u# = mul i32 %u^, %w\n");
    function(&format!("{start}{steps}store i32 %u{n}, ptr %p\nret i32 %v{n}"))
}

fn functions(n: usize) -> String {
    let definition = "define i32 @f#(i32 %x) {
        %y = mul i32 %x, #
        %z = call i32 @f^(i32 %y)
        ret i32 %z
    }\n";
    format!("declare i32 @f0(i32)\n{}", each(n, definition))
}

fn early_exits(n: usize) -> String {
    let test = "%v# = load volatile i32, ptr %p
        %c# = icmp eq i32 %v#, %v0
        br i1 %c#, label %exit, label %b#
    b#:\n";
    function(&format!("{}ret i32 0\nexit: ret i32 1", each(n, test)))
}

fn addresses(n: usize) -> String {
    let steps = each(n, "%q# = getelementptr i32, ptr %q^, i32 %v0\nstore i32 #, ptr %q#\n");
    function(&format!("%q0 = getelementptr i8, ptr %p, i32 4\n{steps}ret i32 0"))
}

/// As unoptimized front ends keep their variables.
fn stack_slots(n: usize) -> String {
    let step = "store i32 %v^, ptr %s#
        br label %b#
    b#: %w# = load i32, ptr %s#
        %v# = mul i32 %w#, %v0\n";
    function(&format!("{}{}ret i32 %v{n}", each(n, "%s# = alloca i32\n"), each(n, step)))
}

/// One loop with many phis.
fn live_values(n: usize) -> String {
    let phis = each(n, "%w# = phi i32 [ #, %b0 ], [ %v#, %loop ]\n");
    let steps = each(n, "%v# = mul i32 %v^, %w#\n");
    function(&format!(
        "br label %loop\nloop: {phis}{steps}%c = icmp eq i32 %v{n}, 0
        br i1 %c, label %exit, label %loop\nexit: ret i32 %v{n}"
    ))
}

fn phi_inputs(n: usize) -> String {
    let test = "%v# = load volatile i32, ptr %p
        %c# = icmp ult i32 %v#, %v0
        br i1 %c#, label %exit, label %b#
    b#:\n";
    let (tests, inputs) = (each(n, test), each(n, "[ %v#, %b^ ], "));
    function(&format!("{tests}br label %exit\nexit: %r = phi i32 {inputs}[ 0, %b{n} ]\nret i32 %r"))
}

fn switch(n: usize, step: usize) -> String {
    let cases: String = (1..=n).map(|i| format!("i32 {}, label %b{i}\n", i * step)).collect();
    let arms = each(n, "b#: %v# = mul i32 %v0, #\nbr label %exit\n");
    let inputs = each(n, "[ %v#, %b# ], ");
    function(&format!(
        "switch i32 %v0, label %exit [\n{cases}]\n{arms}exit: %r = phi i32 {inputs}[ 0, %b0 ]
        ret i32 %r"
    ))
}

fn loops(n: usize) -> String {
    let one = "br label %l#
    l#: %i# = phi i32 [ 0, %b^ ], [ %j#, %l# ]
        %q# = getelementptr inbounds i32, ptr %p, i32 %i#
        store i32 #, ptr %q#
        %j# = add nsw i32 %i#, 1
        %c# = icmp slt i32 %j#, %v0
        br i1 %c#, label %l#, label %b#
    b#:\n";
    function(&format!("{}ret i32 0", each(n, one)))
}

fn loop_nest(n: usize) -> String {
    let header = "br label %b#
    b#: %i# = phi i32 [ 0, %b^ ], [ %j#, %e# ]
        %v# = add i32 %v^, %i#\n";
    let latch = "e#: %j# = add nsw i32 %i#, 1
        %c# = icmp slt i32 %j#, %v0
        br i1 %c#, label %b#, label %e^\n";
    let (headers, latches) = (each(n, header), each(n, latch));
    function(&format!(
        "{headers}%q = getelementptr inbounds i32, ptr %p, i32 %v{n}
        store i32 1, ptr %q\nbr label %e{n}\n{latches}e0: ret i32 0"
    ))
}

fn parameters(n: usize) -> String {
    let list = each(n, ", i32 %v#");
    format!("define void @f(ptr %p{list}) {{\ncall void %p(ptr %p{list})\nret void\n}}\n")
}

fn globals(n: usize) -> String {
    let stores = each(n, "store i32 %v0, ptr addrspace(1) @g#\n");
    each(n, "@g# = addrspace(1) global i32 #\n") + &function(&format!("{stores}ret i32 0"))
}

/// Each names the next, which must be defined before it.
fn linked_globals(n: usize) -> String {
    format!("{}@g{} = global ptr null\n", each(n, "@g# = global ptr @g~\n"), n + 1)
}

fn initializer_bytes(n: usize) -> String {
    format!("@text = addrspace(1) constant [{n} x i8] c\"{}\"\n", "x".repeat(n))
}

fn initializer_words(n: usize) -> String {
    format!("@table = addrspace(1) constant [{} x i32] [{}i32 0]\n", n + 1, each(n, "i32 #, "))
}

fn inline_asm(n: usize) -> String {
    let text = "add.s32 $0, $0, $1;\\0A".repeat(n);
    function(&format!("%r = call i32 asm \"{text}\", \"=r,r\"(i32 %v0)\nret i32 %r"))
}

fn source_lines(n: usize) -> String {
    let step = "%v# = call i32 @next(i32 %v^), !dbg !DILocation(line: #, scope: !3)\n";
    chain(n, step).replacen(") {", ") !dbg !3 {", 1)
        + r#"!llvm.module.flags = !{!0}
        !llvm.dbg.cu = !{!1}
        !0 = !{i32 2, !"Debug Info Version", i32 3}
        !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: FullDebug)
        !2 = !DIFile(filename: "f.c", directory: "/")
        !3 = distinct !DISubprogram(name: "f", file: !2, unit: !1, spFlags: DISPFlagDefinition)"#
}

fn metadata(n: usize) -> String {
    format!("!chain = !{{!1}}\n{}!{} = !{{}}\n", each(n, "!# = !{!~}\n"), n + 1)
}
