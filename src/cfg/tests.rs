use super::*;

fn graph(edges: &[impl AsRef<[usize]>]) -> Cfg<usize> {
    Cfg::new(edges.len(), 0..edges.len(), |block| edges[block].as_ref().iter().copied())
}

fn reaches_avoiding(cfg: &Cfg<usize>, target: usize, avoided: usize) -> bool {
    let cut = Cfg::new(cfg.bound(), 0..cfg.bound(), |b| {
        if b == avoided { &[] } else { cfg.successors(b) }.to_vec()
    });
    target != avoided && cut.pre_order().contains(&target)
}

/// Graphs of ten blocks, each with at least `least_edges` and at most two.
fn random_graphs(least_edges: usize) -> Vec<Vec<Vec<usize>>> {
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let mut block = || (0..least_edges + below(3 - least_edges)).map(|_| 1 + below(9)).collect();
    (0..300).map(|_| (0..10).map(|_| block()).collect()).collect()
}

#[test]
fn cycles_and_children_agree_with_the_edges_of_random_graphs() {
    for edges in random_graphs(0) {
        let cfg = graph(&edges);
        let (tree, reached) = (DomTree::new(&cfg), cfg.pre_order());
        let has_self_loop = reached.iter().any(|&block| edges[block].contains(&block));
        // A walk of ten edges among ten blocks must repeat one.
        let step = |ends: Vec<usize>, _| ends.iter().flat_map(|&end| edges[end].clone()).collect();
        assert_eq!(cfg.has_cycle(), !(0..10).fold(vec![0], step).is_empty(), "{edges:?}");
        assert_eq!(cfg.has_cycle(), has_self_loop || !cfg.cycles().is_empty(), "{edges:?}");
        assert_eq!(reached.len() + cfg.unreachable().len(), 10);
        for block in 0..10 {
            let below = reached.iter().copied().filter(|&child| tree.idom(child) == Some(block));
            assert_eq!(tree.children(block), below.collect::<Vec<_>>(), "{edges:?}");
        }
    }
}

#[test]
fn dominance_matches_its_definition_on_random_graphs() {
    for edges in random_graphs(1) {
        let cfg = graph(&edges);
        let tree = DomTree::new(&cfg);
        for (a, b) in (0..100).map(|pair| (pair / 10, pair % 10)) {
            assert_eq!(
                tree.dominates(a, b),
                !reaches_avoiding(&cfg, b, a),
                "{a} over {b} in {edges:?}"
            );
        }
    }
}

#[test]
fn children_are_in_depth_first_order() {
    let cfg = graph(&[&[1, 2][..], &[3], &[3], &[]]);
    assert_eq!(DomTree::new(&cfg).children(0), [1, 3, 2]);
    assert_eq!(cfg.reverse_post_order(), [0, 2, 1, 3]);
}

#[test]
fn a_block_on_an_edge_is_added_in_place() {
    let mut cfg = graph(&[&[1, 4][..], &[2, 3], &[3], &[4], &[]]);
    let mut tree = DomTree::new(&cfg);
    cfg.forward_edges(&[1], 3, 5);
    tree.add_leaf(5, 1);
    let expected = graph(&[&[1, 4][..], &[2, 5], &[3], &[4], &[], &[3]]);
    let expected_tree = DomTree::new(&expected);
    for (a, b) in (0..36).map(|pair| (pair / 6, pair % 6)) {
        assert_eq!(cfg.successors(a), expected.successors(a));
        assert_eq!(cfg.predecessors(a), expected.predecessors(a));
        assert_eq!(tree.dominates(a, b), expected_tree.dominates(a, b), "{a} over {b}");
    }
}

#[test]
fn an_endless_loop_is_an_exit_for_post_dominance() {
    let tree = PostDomTree::new(&graph(&[&[1][..], &[2, 4], &[3], &[2], &[]]));
    assert!(tree.post_dominates(1, 0) && tree.post_dominates(3, 2));
    assert!(!tree.post_dominates(4, 1));
}

#[test]
fn loops_nest() {
    let cfg = graph(&[&[1][..], &[2], &[2, 3], &[1, 4], &[4, 5], &[]]);
    let loops = LoopForest::new(&cfg, &DomTree::new(&cfg));
    let &[last, first] = loops.outermost() else { panic!("two outermost loops") };
    assert_eq!((loops.blocks(first), loops.blocks(last)), (&[1, 2, 3][..], &[4][..]));
    assert_eq!((loops.block_depth(2), loops.latch(&cfg, first)), (2, Some(3)));
    assert_eq!((loops.preheader(&cfg, first), loops.preheader(&cfg, last)), (Some(0), None));
    assert_eq!(loops.exit_edges(&cfg, first).collect::<Vec<_>>(), [(3, 4)]);
    assert!(loops.contains(first, 2) && !loops.contains(last, 2));
}

#[test]
fn a_long_chain_needs_no_stack() {
    let count = 100_000;
    let cfg = Cfg::new(count, 0..count, |block| [(block + 1) % count]);
    let loops = LoopForest::new(&cfg, &DomTree::new(&cfg));
    assert_eq!(loops.blocks(loops.outermost()[0]).len(), count);
}

/// The expected values are those of `opt -passes='print<block-freq>'`. Blocks 5 and 6 form an irreducible cycle.
#[test]
fn frequencies_are_llvms_to_the_last_bit() {
    let cfg = graph(&[&[1, 4][..], &[2], &[2, 3], &[1, 4], &[5, 6], &[6, 7], &[5, 7], &[]]);
    let loops = LoopForest::new(&cfg, &DomTree::new(&cfg));
    let tenths =
        |block, edge: usize| if cfg.successors(block).len() == 1 { 10 } else { [7, 3][edge] };
    let frequencies = BlockFrequencies::new(&cfg, &loops, |block, edge| {
        Probability::new(tenths(block, edge), 10)
    });
    let expected = [
        2316136947726712,
        5404319549489152,
        18014398509481983,
        5404319549489152,
        2316136947726712,
        3860228248607932,
        3860228248607932,
        2316136947726712,
    ];
    assert_eq!(std::array::from_fn(|block| frequencies.get(block)), expected);
}
