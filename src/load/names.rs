//! What a file's name leads a user to expect. Content alone decides how a file is read, but a file that breaks its
//! name's promise must not be passed over.

use crate::text;

const COMPRESSED: [&str; 7] = ["gz", "zst", "xz", "bz2", "lz4", "lz", "lzma"];
const TEST_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "testing",
    "testdata",
    "test_data",
    "test-data",
    "testsuite",
    "fixtures",
    "doc",
];

/// "a library", for `libk.so.1` and `libk.so.gz`.
pub(super) fn promise(path: &str) -> Option<&'static str> {
    let name = text::base_name(path).to_lowercase();
    // A layer of an image marks a deleted file so.
    if name.starts_with(".wh.") {
        return None;
    }
    let (_, extensions) = name.split_once('.')?;
    let is_version = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let mut telling = extensions
        .rsplit('.')
        .filter(|part| !COMPRESSED.contains(part) && !is_version(part));
    Some(match telling.next()? {
        "so" | "a" | "dll" | "pyd" | "dylib" => "a library",
        "whl" | "conda" | "deb" | "rpm" => "a package",
        "cubin" | "fatbin" | "ptx" | "hsaco" | "hipfb" | "kpack" | "aks2" | "kdb" | "spv"
        | "zebin" | "metallib" => "GPU code",
        "tar" | "tgz" | "zip" | "7z" | "rar" | "cab" | "sif" | "sqsh" | "squashfs" => "an archive",
        _ => return None,
    })
}

/// What a file in no known format is in place of what its name promises. `None` for the files that rightly have such
/// names: linker scripts, links that were saved as text, man pages, build recipes and empty tar files.
pub(super) fn disappointment(path: &str, bytes: &[u8]) -> Option<String> {
    const HEAD: usize = 1024;
    const EMPTY_TAR: usize = 10240;
    const OTHER_CPUS: [&[u8]; 3] = [b"\0asm", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa"];

    let promise = promise(path)?;
    let head = text::decode(bytes[..bytes.len().min(HEAD)].to_vec());
    let head = head.trim();
    let is_binary = head.contains(|c: char| c.is_control() && !c.is_whitespace());
    let is_empty_tar =
        promise == "an archive" && bytes.len() <= EMPTY_TAR && bytes.iter().all(|&byte| byte == 0);
    let found = if bytes.is_empty() {
        "it is empty"
    } else if is_empty_tar || OTHER_CPUS.iter().any(|magic| bytes.starts_with(magic)) {
        return None;
    } else if is_binary {
        "it is in no known format"
    } else if head.starts_with(['<', '{']) || is_one_sentence(head) {
        "it is a web page or a message, as a failed download leaves"
    } else {
        return None;
    };
    Some(format!("it is named like {promise}, but {found}"))
}

/// As "404: Not Found" is, and neither `libk.so.1` nor `INPUT(libk.so.1 -lm)`.
fn is_one_sentence(text: &str) -> bool {
    text.contains(' ') && !text.contains(['\n', '(']) && !text.starts_with(['.', '/', '#'])
}

pub(super) fn is_test_data(relative_path: &str) -> bool {
    let mut folders = relative_path.split('/').rev().skip(1);
    folders.any(|folder| TEST_FOLDERS.contains(&folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_download_is_told_from_a_file_that_rightly_has_its_name() {
        let broken: [(&str, &[u8]); 5] = [
            ("ops-1.0-py3-none-any.whl", b""),
            ("libk.so.1.2", b"\xef\xbb\xbf<!DOCTYPE html>\r\n<html>"),
            ("k.cubin", b"404: Not Found"),
            ("ops.tar.gz", b"{\"error\": \"expired\"}\n"),
            ("K.DLL", &[0; 4096]),
        ];
        for (name, bytes) in broken {
            assert!(disappointment(name, bytes).is_some(), "{name}");
        }
        let sound: [(&str, &[u8]); 7] = [
            ("libc.so", b"/* GNU ld script */\nGROUP ( libc.so.6 )\n"),
            ("libcurses.so", b"INPUT(libncurses.so.6 -ltinfo)\n"),
            ("libk.so", b"libk.so.1"),
            ("ld-linux.so.8.gz", b".so man8/ld.so.8\n"),
            ("Dockerfile.conda", b"FROM base\nRUN make\n"),
            ("layer.tar", &[0; 1024]),
            ("libk.so.hmac", b""),
        ];
        for (name, bytes) in sound {
            assert_eq!(disappointment(name, bytes), None, "{name}");
        }
    }
}
