//! Turns `!nvvm.annotations` into calling conventions and attributes.
//! LLVM: `UpgradeNVVMAnnotations`.

use rustc_hash::FxHashSet;

use crate::ir::{Align, Attr, AttrSlot, AttrValue, CallingConv, Context, GlobalId, Md, MdId};

const NAME: &str = "nvvm.annotations";

/// Annotations that have no attribute, such as `texture`, stay.
pub(super) fn upgrade(cx: &mut Context) {
    let mut seen = FxHashSet::default();
    let mut kept_nodes = Vec::new();
    for node in cx.named_md(NAME).to_vec() {
        let items = cx.md_items(node).to_vec();
        let global = cx.md_item(node, 0).and_then(|item| cx.as_global(cx.md_const(item)?));
        let Some(global) = global.filter(|_| seen.insert(node)) else { continue };
        let mut kept = vec![items[0]];
        for pair in items[1..].chunks_exact(2) {
            if apply(cx, global, pair[0], pair[1]).is_none() {
                kept.extend(pair);
            }
        }
        if kept.len() > 1 {
            kept_nodes.push(cx.add_md(Md::Tuple { distinct: false, items: kept.into() }));
        }
    }
    if let Some(nodes) = cx.named_metadata.get_mut(NAME) {
        *nodes = kept_nodes;
    }
}

fn apply(
    cx: &mut Context,
    function: GlobalId,
    key: Option<MdId>,
    value: Option<MdId>,
) -> Option<()> {
    let key = cx.md_string(key?).filter(|_| cx[function].is_function())?.to_owned();
    let param_count = cx.param_types(cx[function].value_type).len() as u64;
    let param = |number: u64| {
        (1..=param_count).contains(&number).then(|| AttrSlot::Param(number as usize - 1))
    };
    if key == "grid_constant" {
        let numbers = cx.md_items(value?).iter().filter_map(|&item| cx.md_u64(item?));
        for slot in numbers.filter_map(param).collect::<Vec<_>>() {
            cx.set_string_attr(function, slot, "nvvm.grid_constant", "");
        }
        return Some(());
    }
    let number = cx.md_u64(value?)?;
    let (name, text) = match key.as_str() {
        "kernel" => {
            if number != 0 {
                cx[function].convention = CallingConv::PTX_KERNEL;
            }
            return Some(());
        }
        // The high half numbers the parameter, with zero for the result.
        "align" => {
            let slot = if number >> 16 == 0 { AttrSlot::Return } else { param(number >> 16)? };
            let align = AttrValue::Int(Align::new(number & 0xffff)?.bytes());
            let list = cx[function].attrs;
            cx[function].attrs =
                cx.edit_attrs(list, slot, |attrs| attrs.set(Attr::AlignStack, align));
            return Some(());
        }
        "maxclusterrank" | "cluster_max_blocks" => {
            ("nvvm.maxclusterrank".to_owned(), number.to_string())
        }
        "minctasm" | "maxnreg" => (format!("nvvm.{key}"), number.to_string()),
        _ => extent(cx, function, &key, number)?,
    };
    cx.set_string_attr(function, AttrSlot::Function, &name, &text);
    Some(())
}

/// The attribute that results when a key such as `maxntidy` sets one of its three numbers.
fn extent(cx: &Context, function: GlobalId, key: &str, number: u64) -> Option<(String, String)> {
    let (stem, axis) = ["x", "y", "z"]
        .iter()
        .zip(0..)
        .find_map(|(axis, index)| Some((key.strip_suffix(axis)?, index)))?;
    let name = matches!(stem, "maxntid" | "reqntid" | "cluster_dim_")
        .then(|| format!("nvvm.{}", stem.trim_end_matches('_')))?;
    let old = cx.fn_attrs(cx[function].attrs).string(cx, &name).unwrap_or_default();
    let mut numbers: Vec<_> =
        old.split_terminator(',').take(3).map(|part| part.trim().to_owned()).collect();
    numbers.resize(numbers.len().max(axis + 1), "1".to_owned());
    numbers[axis] = number.to_string();
    Some((name, numbers.join(",")))
}
