//! Fat binaries that are put together here, alone and inside other files.

const TEXT: &[u8; 14] = b".version 8.0\n\0";

/// `length` zeros, with numbers at some offsets.
fn record(length: usize, fields: &[(usize, usize)]) -> Vec<u8> {
    let mut bytes = vec![0; length];
    for &(offset, value) in fields {
        bytes[offset..]
            .iter_mut()
            .zip(value.to_le_bytes())
            .for_each(|(byte, digit)| *byte |= digit);
    }
    bytes
}

fn entry(kind: usize, sm: usize, flags: usize, payload: &[u8]) -> Vec<u8> {
    let length = payload.len();
    let fields =
        [(0, kind), (4, 64), (8, length), (16, length), (28, sm), (40, flags), (56, TEXT.len())];
    [&record(64, &fields), payload].concat()
}

/// Machine code, then the same PTX plain, as LZ4 literals, and as a raw zstd block.
pub fn fat_binary() -> Vec<u8> {
    let entries = [
        entry(2, 75, 0, b"machine code"),
        entry(1, 75, 0, TEXT),
        entry(1, 90, 0x10_2000, &[&[0xe0], &TEXT[..]].concat()),
        entry(
            1,
            100,
            0x20_8000,
            &[&[0x28, 0xb5, 0x2f, 0xfd, 0x20, 14, 14 << 3 | 1, 0, 0], &TEXT[..]].concat(),
        ),
    ]
    .concat();
    [record(16, &[(0, 0xba55_ed50), (4, 0x10_0001), (8, entries.len())]), entries].concat()
}

fn object() -> Vec<u8> {
    let (names, fat) = (b"\0.nv_fatbin\0", fat_binary());
    let header = record(
        64,
        &[(0, 0x464c_457f), (4, 0x1_0102), (16, 1), (40, 64), (58, 64), (60, 3), (62, 1)],
    );
    let strings = record(64, &[(4, 3), (24, 256), (32, names.len())]);
    let section = record(64, &[(0, 1), (4, 1), (24, 256 + names.len()), (32, fat.len())]);
    [header, vec![0; 64], strings, section, names.into(), fat].concat()
}

fn archive() -> Vec<u8> {
    let object = object();
    [format!("!<arch>\n{:48}{:<10}`\n", "kernel.o/", object.len()).as_bytes(), &object].concat()
}

/// The fat binary, an object that has it, and an archive of that.
pub fn all() -> [Vec<u8>; 3] {
    [fat_binary(), object(), archive()]
}
