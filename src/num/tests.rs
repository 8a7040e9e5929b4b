//! Checks the number types against native arithmetic, and the approximations against every value.

use super::{ApInt, ConstantRange, Float, FloatKind, KnownBits, Prefer, Round, sign_extend};

const SAMPLES: [i64; 8] = [0, 1, -1, 7, -12_345, i64::MAX, i64::MIN + 1, 0x1234_5678_9abc_def1];

#[test]
fn wide_integers_agree_with_native_ones() {
    for (a, b) in SAMPLES.into_iter().flat_map(|a| SAMPLES.map(|b| (i128::from(a), i128::from(b))))
    {
        for bits in [128, 129, 200] {
            let int = |value| ApInt::from_i128(bits, value);
            assert_eq!(int(a) + int(b), int(a + b));
            assert_eq!(int(a) - int(b), int(a - b));
            assert_eq!(int(a) * int(b), int(a * b));
            assert_eq!(int(a).scmp(&int(b)), a.cmp(&b));
            assert_eq!(int(a).shl(61).ashr(64), int(a >> 3));
            if b != 0 {
                assert_eq!(
                    int(a << 60).sdivrem(&int(b << 3)),
                    (int((a << 60) / (b << 3)), int((a << 60) % (b << 3)))
                );
            }
        }
    }
}

#[test]
fn decimal_text_round_trips() {
    let text = "-1606938044258990275541962092341162602522202993782792835301376";
    let value = ApInt::from_str_radix(256, text, 10).unwrap();
    assert_eq!(value, -ApInt::one_bit_set(256, 200));
    assert_eq!(value.to_string(), text);
}

#[test]
fn reversals_follow_the_width() {
    assert_eq!(ApInt::new(24, 0x12_3456).byte_swap(), ApInt::new(24, 0x56_3412));
    assert_eq!(ApInt::one(130).reverse_bits(), ApInt::one_bit_set(130, 129));
}

#[test]
fn floats_round_as_native_ones_do() {
    let single = |x: f32| Float::from_bits(FloatKind::Single, x.to_bits().into());
    assert_eq!(single(1.0) / single(3.0), single(1.0 / 3.0));
    assert_eq!(
        Float::from_int(FloatKind::Single, &ApInt::from_i64(200, -16_777_219), true),
        single(-16_777_220.0)
    );
    assert_eq!(single(-2.75).to_int(8, true, Round::TowardZero).0, ApInt::from_i64(8, -2));
    assert_eq!(single(0.0).minimum(single(-0.0)), single(-0.0));
    assert_eq!(single(f32::NAN).maxnum(single(2.0)), single(2.0));
}

/// The values of three bits that `known` allows.
fn members(known: KnownBits) -> impl Iterator<Item = u128> {
    (0..8).filter(move |x| x & known.zero == 0 && x & known.one == known.one)
}

#[test]
fn known_bits_hold_of_every_result() {
    type Case = (
        &'static str,
        fn(KnownBits, KnownBits) -> KnownBits,
        fn(u128, u128, i128, i128) -> Option<i128>,
    );
    let cases: [Case; 14] = [
        ("add", |a, b| a + b, |_, _, a, b| Some(a + b)),
        (
            "add nsw",
            |a, b| a.add_sub(b, true, true, false),
            |_, _, a, b| Some(a + b).filter(|sum| (-4..4).contains(sum)),
        ),
        (
            "sub nuw",
            |a, b| a.add_sub(b, false, false, true),
            |a, b, _, _| Some(a.checked_sub(b)? as i128),
        ),
        ("mul", |a, b| a.multiply(b, false), |_, _, a, b| Some(a * b)),
        ("mulhs", KnownBits::mulhs, |_, _, a, b| Some((a * b) >> 3)),
        ("udiv", |a, b| a.udiv(b, false), |a, b, _, _| Some(a.checked_div(b)? as i128)),
        (
            "sdiv exact",
            |a, b| a.sdiv(b, true),
            |_, _, a, b| a.checked_div(b).filter(|&q| q * b == a && q < 4),
        ),
        ("urem", KnownBits::urem, |a, b, _, _| Some(a.checked_rem(b)? as i128)),
        ("srem", KnownBits::srem, |_, _, a, b| a.checked_rem(b)),
        ("shl", |a, b| a.shl(b, false, false, false), |_, b, a, _| (b < 3).then(|| a << b)),
        ("ashr", |a, b| a.ashr(b, false, false), |_, b, a, _| (b < 3).then(|| a >> b)),
        ("smin", KnownBits::smin, |_, _, a, b| Some(a.min(b))),
        ("abds", KnownBits::abds, |_, _, a, b| Some((a - b).abs())),
        ("usub.sat", KnownBits::usub_sat, |a, b, _, _| Some(a.saturating_sub(b) as i128)),
    ];
    let all: Vec<_> = (0..64)
        .map(|code| KnownBits::new(3, code >> 3, code))
        .filter(|known| !known.has_conflict())
        .collect();
    for (name, transfer, exact) in cases {
        for (&a, &b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            let known = transfer(a, b);
            for (x, y) in members(a).flat_map(|x| members(b).map(move |y| (x, y))) {
                let result = exact(x, y, sign_extend(x, 3), sign_extend(y, 3));
                assert!(
                    result.is_none_or(
                        |result| members(known).any(|member| member == result as u128 & 7)
                    ),
                    "{name} {x} {y}: {known:?}"
                );
            }
        }
    }
}

#[test]
fn ranges_hold_every_result() {
    let int = |value| ApInt::new(2, value);
    let all: Vec<_> = (0..16).map(|code| ConstantRange::new(int(code >> 2), int(code))).collect();
    for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
        for (x, y) in (0..16).map(|code| (int(code >> 2), int(code))) {
            let (in_a, in_b) = (a.contains(&x), b.contains(&y));
            assert!(
                !(in_a && in_b)
                    || a.add(b).contains(&(&x + &y)) && a.multiply(b).contains(&(&x * &y)),
                "{a:?} {b:?}"
            );
            assert!(
                !(in_a && b.contains(&x)) || a.intersect(b, Prefer::Smallest).contains(&x),
                "{a:?} {b:?}"
            );
            assert!(
                !(in_a || b.contains(&x)) || a.union(b, Prefer::Smallest).contains(&x),
                "{a:?} {b:?}"
            );
        }
    }
}

#[test]
fn ranges_agree_at_every_width() {
    let bounds = [-4, -3, -1, 0, 1, 3];
    let pairs = || bounds.into_iter().flat_map(|a| bounds.map(|b| (a, b)));
    // Three bits at the top of a wider integer wrap and compare as they do alone.
    let lifted = |bits: u32, value| ApInt::from_i64(bits, value).shl(bits - 3);
    let answers = |bits, (a, b), (c, d)| {
        let range = |lower, upper| ConstantRange::new(lifted(bits, lower), lifted(bits, upper));
        let (left, right) = (range(a, b), range(c, d));
        let ends = |range: ConstantRange| {
            [range.lower(), range.upper()].map(|end| end.extract_bits(3, bits - 3))
        };
        (
            [left.intersect(&right, Prefer::Signed), left.union(&right, Prefer::Unsigned)]
                .map(ends),
            [false, true].map(|signed| {
                (left.is_below(&right, signed, false), left.has_room_for(&lifted(bits, c), signed))
            }),
            left.contains_range(&right),
        )
    };
    for (left, right) in pairs().flat_map(|left| pairs().map(move |right| (left, right))) {
        for bits in [64, 128, 129, 200] {
            assert_eq!(answers(bits, left, right), answers(3, left, right), "{left:?} {right:?}");
        }
    }
}
