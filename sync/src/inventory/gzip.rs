//! gzip, with coders that are used again.
//!
//! A coder's state is hundreds of kilobytes, which take longer to set up than most inventories do
//! to pack.

use std::io::{self, Cursor, Read as _};

use flate2::{Compress, Compression, FlushCompress, Status, bufread::GzDecoder};
use parking_lot::Mutex;

const WINDOW_BITS: u8 = 15;

static ENCODERS: Mutex<Vec<Compress>> = Mutex::new(Vec::new());
static DECODERS: Mutex<Vec<GzDecoder<Cursor<Vec<u8>>>>> = Mutex::new(Vec::new());

pub(super) fn compress(mut plain: &[u8]) -> Vec<u8> {
    let spare = ENCODERS.lock().pop();
    let mut encoder = spare.unwrap_or_else(|| Compress::new_gzip(Compression::fast(), WINDOW_BITS));
    let mut packed = Vec::new();
    loop {
        packed.reserve(plain.len() / 2 + 64);
        let before = encoder.total_in();
        let status = encoder.compress_vec(plain, &mut packed, FlushCompress::Finish);
        if status.expect("any bytes can be compressed") == Status::StreamEnd {
            break;
        }
        let taken = usize::try_from(encoder.total_in() - before);
        plain = &plain[taken.expect("it took no more than it was given")..];
    }
    encoder.reset();
    ENCODERS.lock().push(encoder);
    packed
}

/// Gives no more than the first `limit` bytes.
pub(super) fn decompress(packed: Vec<u8>, limit: u64) -> io::Result<Vec<u8>> {
    let spare = DECODERS.lock().pop();
    let mut decoder = spare.unwrap_or_else(|| GzDecoder::new(Cursor::default()));
    decoder.reset(Cursor::new(packed));
    let mut plain = Vec::new();
    let read = decoder.by_ref().take(limit).read_to_end(&mut plain);
    *decoder.get_mut() = Cursor::default();
    DECODERS.lock().push(decoder);
    read.map(|_| plain)
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_with;

    use super::*;

    #[test]
    fn a_coder_keeps_nothing_of_its_last_use_however_that_ended() {
        let noise: Vec<_> = repeat_with(|| fastrand::u8(..)).take(300_000).collect();
        for plain in [&noise[..], b"", b"short", &noise[..1000]] {
            let packed = compress(plain);
            assert_eq!(packed[..2], [0x1f, 0x8b]);
            assert!(decompress(packed[..packed.len() - 5].to_vec(), u64::MAX).is_err());
            assert!(decompress(b"this is not gzip".to_vec(), u64::MAX).is_err());
            let start = decompress(packed.clone(), 3).unwrap();
            assert_eq!(start, plain[..plain.len().min(3)]);
            assert_eq!(decompress(packed, u64::MAX).unwrap(), plain);
        }
    }
}
