//! Seeded damage to a set of sample inputs. Needs only `std`, so that the xtask can share it.
//!
//! There is no coverage feedback, so an input follows from the samples and one number. Text is
//! edited by token, with what the samples have in like places, which gets far past a lexer.

use std::collections::HashMap;
use std::ops::Range;

/// Numbers at which widths, counts and offsets tend to go wrong.
const NUMBERS: &str = "0 1 2 3 4 5 7 8 15 16 17 24 31 32 33 63 64 65 127 128 129 255 256 1000 \
    65535 65536 2147483647 2147483648 4294967295 4294967296 9223372036854775807 \
    18446744073709551615 18446744073709551616 -1 -2 -8 -128 -2147483648 -9223372036854775808";

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % end.max(1) as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

pub struct Mutator {
    samples: Vec<Vec<u8>>,
    /// The tokens that come after each kind of token, as often as they do in the samples.
    followers: HashMap<Vec<u8>, Vec<Vec<u8>>>,
    /// Groups of words that can stand for each other. The first is the numbers.
    groups: Vec<Vec<Vec<u8>>>,
}

impl Mutator {
    /// Each of `groups` lists words that can stand for each other, with `~` for a space.
    pub fn new(samples: Vec<Vec<u8>>, groups: &[&str]) -> Self {
        assert!(!samples.is_empty(), "there is nothing to mutate");
        let mut followers = HashMap::<_, Vec<_>>::new();
        for sample in &samples {
            for pair in tokens(sample).windows(2) {
                let [first, second] = [0, 1].map(|index| &sample[pair[index].clone()]);
                followers.entry(kind(first).to_vec()).or_default().push(second.to_vec());
            }
        }
        let words = |group: &&str| {
            group.split_whitespace().map(|word| word.replace('~', " ").into_bytes()).collect()
        };
        Self { samples, followers, groups: [NUMBERS].iter().chain(groups).map(words).collect() }
    }

    pub fn sample(&self, random: &mut Random) -> Vec<u8> {
        random.pick(&self.samples).clone()
    }

    /// A sample with a few faults.
    pub fn damaged(&self, random: &mut Random) -> Vec<u8> {
        let mut input = self.sample(random);
        let is_text = !input.contains(&0);
        for _ in 0..*random.pick(&[1, 1, 1, 2, 2, 3, 5, 8]) {
            if is_text && random.below(4) != 0 {
                self.edit_text(&mut input, random);
            } else {
                self.edit_bytes(&mut input, random);
            }
        }
        input
    }

    fn edit_bytes(&self, input: &mut Vec<u8>, random: &mut Random) {
        if input.is_empty() {
            return;
        }
        let at = random.below(input.len());
        let run = at..input.len().min(at + 1 + random.below(8));
        match random.below(16) {
            0 => input.truncate(at),
            1 => drop(input.drain(run)),
            2 => input[run].fill(*random.pick(&[0, 0x7f, 0x80, 0xff])),
            3 => {
                let other = random.pick(&self.samples);
                let piece = other.iter().skip(random.below(other.len())).take(run.len());
                input.splice(run, piece.copied());
            }
            4 => {
                let copies = input[run].repeat(*random.pick(&[1, 2, 100, 10_000]));
                input.splice(at..at, copies);
            }
            5 | 6 => input[at] = random.below(256) as u8,
            7 => input[at] = input[at].wrapping_add(*random.pick(&[1, 0xff])),
            _ => input[at] ^= 1 << random.below(8),
        }
    }

    /// One edit of a token or a line.
    pub fn edit_text(&self, input: &mut Vec<u8>, random: &mut Random) {
        let tokens = tokens(input);
        if tokens.len() < 2 {
            return;
        }
        let index = 1 + random.below(tokens.len() - 1);
        let (place, text) = (tokens[index].clone(), |index: usize| &input[tokens[index].clone()]);
        let line = line_at(input, place.start);
        let (place, new) = match random.below(16) {
            0 => (place, Vec::new()),
            1 => (line, Vec::new()),
            2 => (line.start..line.start, input[line].to_vec()),
            3 => {
                let next = line_at(input, line.end);
                (line.start..next.end, [&input[next], &input[line]].concat())
            }
            4 => {
                let other = random.pick(&self.samples);
                let start = random.below(other.len());
                (line.start..line.start, other[line_at(other, start)].to_vec())
            }
            5..8 => {
                let Some(followers) = self.followers.get(kind(text(index - 1))) else { return };
                let end = *random.pick(&[place.start, place.end, place.end]);
                (place.start..end, [random.pick(followers), &b" "[..]].concat())
            }
            // Names that were mentioned shortly before are the likeliest to be in scope.
            8..11 => {
                let Some(index) = (index..tokens.len()).find(|&at| is_name(text(at))) else {
                    return;
                };
                let is_alike = |&other: &usize| text(other)[0] == text(index)[0];
                let mut earlier = (0..index).rev().filter(is_alike);
                let Some(other) = earlier.nth(random.below(12)) else { return };
                (tokens[index].clone(), text(other).to_vec())
            }
            choice => {
                let grouped = (index..tokens.len()).map(|at| (at, self.group(text(at), random)));
                let Some((index, group)) = grouped.filter_map(|(at, g)| Some((at, g?))).next()
                else {
                    return;
                };
                let (old, new) = (text(index).to_vec(), random.pick(group));
                // A type or a name stays consistent only if it changes throughout.
                let places = if choice < 13 { &tokens[..] } else { &tokens[index..=index] };
                for place in places.iter().rev() {
                    if input[place.clone()] == old {
                        input.splice(place.clone(), new.iter().copied());
                    }
                }
                return;
            }
        };
        input.splice(place, new);
    }

    /// One of the groups that a token is in.
    fn group(&self, token: &[u8], random: &mut Random) -> Option<&Vec<Vec<u8>>> {
        let has = |group: &&Vec<Vec<u8>>| group.iter().any(|word| kind(word) == kind(token));
        let groups: Vec<_> = self.groups.iter().filter(has).collect();
        (!groups.is_empty()).then(|| *random.pick(&groups))
    }
}

fn is_name(token: &[u8]) -> bool {
    matches!(token, [b'%' | b'@' | b'$' | b'!' | b'#', _, ..])
}

/// All numbers are of one kind, and so are all names with one sigil.
fn kind(token: &[u8]) -> &[u8] {
    match token {
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => b"0",
        _ if is_name(token) => &token[..1],
        _ => token,
    }
}

/// Words, and single other bytes. A dot starts a word, as PTX's modifiers and the type suffixes of
/// intrinsics do, unless it is inside a local name or a number.
fn tokens(text: &[u8]) -> Vec<Range<usize>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(&first) = text.get(at) {
        let has_dots = first == b'%' || first.is_ascii_digit();
        let continues = |&&b: &&u8| b.is_ascii_alphanumeric() || b == b'_' || has_dots && b == b'.';
        let is_word = first.is_ascii_alphanumeric() || b"_.-%@$!#".contains(&first);
        let end = at + 1 + text[at + 1..].iter().take_while(|b| is_word && continues(b)).count();
        tokens.extend((!first.is_ascii_whitespace()).then_some(at..end));
        at = end;
    }
    tokens
}

/// The line around an offset, with its newline.
fn line_at(text: &[u8], at: usize) -> Range<usize> {
    let start = text[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    start..text[at..].iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| at + end + 1)
}
