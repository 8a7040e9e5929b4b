//! Debug info from the builder, from bitcode and through linking, read back with gimli.

use gimli::{AttributeValue, DwTag, EndianSlice, LittleEndian};
use pretty_assertions::assert_eq;
use ptxmc::ir::Module;
use ptxmc::ir::builder::{DebugLevel, Encoding, FunctionBuilder, Type};
use ptxmc::{Options, ptx};

use crate::examples::described;
use crate::{fixture, parse};

fn compile(module: Module, flags: &str) -> ptx::Module {
    let options = Options::from_flags(flags.split(' ').chain(["-mcpu=sm_80", "-mattr=+ptx75"]));
    ptxmc::compile(module, &options.unwrap()).unwrap().into_ptx()
}

/// What the tests ask of a debugging information entry.
#[derive(Debug, Default)]
struct Entry {
    name: String,
    line: Option<u64>,
    size: Option<u64>,
    /// The PTX between its `low_pc` and its `high_pc`.
    code: String,
    has_location: bool,
}

/// The entries with one tag. An inlined copy has the name of its original.
fn entries(module: &ptx::Module, tag: DwTag) -> Vec<Entry> {
    let sections = module.debug_sections().unwrap();
    let load =
        |id: gimli::SectionId| Ok::<_, ()>(EndianSlice::new(sections.get(id.name()), LittleEndian));
    let dwarf = gimli::Dwarf::load(load).unwrap();
    let (mut found, mut headers) = (Vec::new(), dwarf.units());
    while let Some(header) = headers.next().unwrap() {
        let unit = dwarf.unit(header).unwrap();
        let mut cursor = unit.entries();
        while let Some((_, entry)) = cursor.next_dfs().unwrap() {
            let value = |name| entry.attr_value(name).unwrap();
            let number = |name| value(name).and_then(|value| value.udata_value());
            let name = match value(gimli::DW_AT_abstract_origin) {
                Some(AttributeValue::UnitRef(origin)) => {
                    unit.entry(origin).unwrap().attr_value(gimli::DW_AT_name).unwrap()
                }
                _ => value(gimli::DW_AT_name),
            };
            let code = match [gimli::DW_AT_low_pc, gimli::DW_AT_high_pc].map(value) {
                [Some(AttributeValue::Addr(low)), Some(AttributeValue::Addr(high))] => {
                    &module.as_str()[low as usize..high as usize]
                }
                _ => "",
            };
            let name = name
                .map(|name| dwarf.attr_string(&unit, name).unwrap().to_string_lossy().into_owned());
            found.extend((entry.tag() == tag).then(|| Entry {
                name: name.unwrap_or_default(),
                line: number(gimli::DW_AT_decl_line).or(number(gimli::DW_AT_call_line)),
                size: number(gimli::DW_AT_byte_size),
                code: code.to_owned(),
                has_location: value(gimli::DW_AT_location).is_some(),
            }));
        }
    }
    found
}

fn names(module: &ptx::Module, tag: DwTag) -> Vec<String> {
    entries(module, tag).into_iter().map(|entry| entry.name).collect()
}

/// The instructions of a module, without any debug info.
fn instructions(module: &ptx::Module) -> Vec<&str> {
    module.statements().filter(|it| it.instruction().is_some()).map(|it| it.text()).collect()
}

/// A module with one function, which `build` fills.
fn function(
    name: &str,
    level: Option<DebugLevel>,
    build: impl FnOnce(&mut FunctionBuilder),
) -> ptxmc::Result<Module> {
    let mut module = Module::new();
    level.into_iter().for_each(|level| module.enable_debug_info(&format!("{name}.toy"), level));
    let mut f = module.function(name, &[Type::PTR], None)?;
    f.source_function(name, &format!("{name}.toy"), 1);
    build(&mut f);
    f.finish()?;
    Ok(module)
}

#[test]
fn the_example_has_its_names_lines_and_ranges() {
    for level in ["-O0", "-O2"] {
        let module = compile(described::build(DebugLevel::Full).unwrap(), level);
        assert_eq!(names(&module, gimli::DW_TAG_formal_parameter), ["data", "len"]);
        let variables = entries(&module, gimli::DW_TAG_variable);
        let variables: Vec<_> =
            variables.iter().map(|it| (&*it.name, it.line, it.has_location)).collect();
        assert_eq!(
            variables,
            [("sum", Some(6), true), ("i", Some(7), true), ("item", Some(9), true)]
        );
        let [square] = &entries(&module, gimli::DW_TAG_inlined_subroutine)[..] else {
            panic!("one call is inlined")
        };
        assert_eq!((&*square.name, square.line), ("square", Some(10)));
        assert!(
            square.code.contains("mul.rn.f32") && !square.code.contains("add"),
            "{}",
            square.code
        );
        let [block] = &entries(&module, gimli::DW_TAG_lexical_block)[..] else {
            panic!("there is one block")
        };
        assert!(block.code.contains(&square.code) && !block.code.contains("st."), "{}", block.code);
    }
}

#[test]
fn lines_alone_need_no_debug_target_and_change_no_code() {
    let [lines, full] = [DebugLevel::Lines, DebugLevel::Full]
        .map(|level| compile(described::build(level).unwrap(), "-O2"));
    assert!(
        lines.as_str().contains("\t.loc\t1 2 7")
            && lines.as_str().contains("\t.file\t1 \"norm.toy\"")
    );
    assert!(!lines.as_str().contains(", debug") && !lines.as_str().contains(".debug_info"));
    assert_eq!(instructions(&lines), instructions(&full));
}

fn local_points(f: &mut FunctionBuilder) {
    let real = f.number_type("real", Encoding::Float, 64);
    let point = f.struct_type("Point", 16, &[("x", real, 0), ("y", real, 8)]);
    let (points, address, out) = (f.array_type(point, 3), f.local_array(Type::F64, 6), f.param(0));
    f.source_location(2, 3);
    f.source_memory(address, "points", points);
    f.store(out, address);
}

#[test]
fn a_variable_in_memory_has_its_types() {
    let module = compile(function("f", Some(DebugLevel::Full), local_points).unwrap(), "-O0");
    assert!(entries(&module, gimli::DW_TAG_variable)[0].has_location);
    assert_eq!(entries(&module, gimli::DW_TAG_structure_type)[0].size, Some(16));
    assert_eq!(names(&module, gimli::DW_TAG_member), ["x", "y"]);
    assert_eq!(entries(&module, gimli::DW_TAG_array_type).len(), 1);
}

#[test]
fn without_debug_info_the_methods_do_nothing() {
    let text = function("f", None, local_points).unwrap().to_string();
    assert!(!text.contains('!') && !text.contains("#dbg"), "{text}");
}

#[test]
fn misuse_is_reported() {
    let message = |build: &dyn Fn(&mut FunctionBuilder)| {
        function("f", Some(DebugLevel::Full), build).unwrap_err().to_string()
    };
    assert!(message(&|f| f.source_function("again", "f.toy", 2)).contains("must come first"));
    let name_twice = |f: &mut FunctionBuilder| {
        let ty = f.number_type("word", Encoding::Unsigned, 64);
        ["a", "b"].into_iter().for_each(|name| f.source_param(0, name, ty));
    };
    assert!(message(&name_twice).contains("named twice"));
    let mut foreign = None;
    function("g", None, |f| foreign = Some(f.number_type("bool", Encoding::Boolean, 8))).unwrap();
    assert!(message(&|f| f.source_param(0, "a", foreign.unwrap())).contains("another module"));
}

#[test]
fn bitcode_and_printed_text_keep_it() {
    let text = parse(fixture("compile/debug/assignments.ll"));
    for module in [parse(fixture("ir/assignments.bc")), parse(text.to_string())] {
        let recorded = fixture("compile/debug/assignments.ptx");
        assert_eq!(compile(module, "-O0").as_str(), str::from_utf8(&recorded).unwrap());
    }
}

#[test]
fn linking_keeps_it_in_a_module_that_has_some() {
    let link = |level| {
        let mut module = function("main", level, |_| {}).unwrap();
        let measure = module.declare("measure", &[Type::I32; 2], Some(Type::I32)).unwrap();
        let mut f = module.kernel("user", &[Type::I32]).unwrap();
        f.source_function("user", "main.toy", 3);
        let bound = f.param(0);
        f.call(measure, &[bound, bound]);
        f.finish().unwrap();
        module.link(&[parse(fixture("ir/assignments.bc"))]).unwrap();
        compile(module, "-O2")
    };
    let module = link(Some(DebugLevel::Full));
    let mut units = names(&module, gimli::DW_TAG_compile_unit);
    units.sort();
    assert_eq!(units, ["main.toy", "measure.cu"]);
    let variables = entries(&module, gimli::DW_TAG_variable);
    assert!(variables.iter().any(|it| it.name == "box" && it.has_location), "{variables:?}");
    assert!(!link(None).as_str().contains("\t.loc\t"));
}

#[test]
fn threads_change_nothing() {
    let mut module = Module::new();
    module.enable_debug_info("many.toy", DebugLevel::Full);
    for index in 0..12 {
        let name = format!("f{index}");
        let mut f = module.function(&name, &[Type::I32], Some(Type::I32)).unwrap();
        f.source_function(&name, &format!("{name}.toy"), 1);
        let (int, mut value) = (f.number_type("int", Encoding::Signed, 32), f.param(0));
        for line in 2..600 - 40 * index {
            f.source_location(line, 1);
            let unused = f.add(value, value);
            f.source_variable(unused, "twice", int);
            value = f.mul(value, value);
        }
        f.ret(Some(value));
        f.finish().unwrap();
    }
    let [one, four] = [1, 4].map(|threads| {
        let options = Options::from_flags(["-O2"]).unwrap().with_threads(threads);
        ptxmc::compile(module.clone(), &options).unwrap().into_ptx()
    });
    assert!(one.as_str() == four.as_str());
}

#[test]
fn a_comparison_names_the_entry_and_the_attribute() {
    let text = described::build(DebugLevel::Full).unwrap().to_string();
    let differences = |from: &str, to: &str| {
        let [a, b] = [text.clone(), text.replace(from, to)]
            .map(|text| compile(parse(text), "-O0 -asm-verbose=false"));
        let comparison = a.compare(&b);
        assert_eq!(comparison.differences.iter().map(|it| it.lines.len()).collect::<Vec<_>>(), [0]);
        comparison.debug_info.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(
        differences("DW_ATE_signed", "DW_ATE_unsigned"),
        [r#"base_type "i32": DW_AT_encoding: DW_ATE_signed -> DW_ATE_unsigned"#]
    );
    assert_eq!(
        differences("\"sum\"", "\"total\""),
        [
            r#"subprogram "norm" > variable "sum": removed"#,
            r#"subprogram "norm" > variable "total": added"#
        ]
    );
}
