//! A file's bytes, decompressed and as UTF-8.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::files::Source;
use super::{limits, zstd_frames};

/// Reads a file from its start, and decodes it on the way.
pub struct Stream {
    bytes: Bytes,
    /// How much has been read, in decoded bytes.
    position: u64,
    /// How many decoded bytes the file may expand to.
    most: u64,
}

enum Bytes {
    /// A file that needs no decoding, so that it can seek.
    Plain(File),
    Decoded(Box<dyn Read + Send>),
}

impl Stream {
    pub fn open(source: &Source) -> io::Result<Self> {
        let mut file = source.open()?;
        let mut start = Vec::new();
        (&mut file)
            .take(zstd_frames::SIGNATURE_BYTES as u64)
            .read_to_end(&mut start)?;
        file.rewind()?;
        let decoded = |bytes: Box<dyn Read + Send>| {
            Bytes::Decoded(Box::new(
                DecodeReaderBytesBuilder::new()
                    .utf8_passthru(true)
                    .strip_bom(true)
                    .build(bytes),
            ))
        };
        let bytes = match start[..] {
            [0x1f, 0x8b, ..] => decoded(Box::new(flate2::read::MultiGzDecoder::new(file))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                decoded(Box::new(zstd::Decoder::new(file)?))
            }
            [0xef | 0xfe | 0xff, ..] => decoded(Box::new(file)),
            _ if zstd_frames::starts_file(&start) => {
                Bytes::Decoded(Box::new(zstd_frames::Requests::new(file)))
            }
            _ => Bytes::Plain(file),
        };
        let most = source
            .bytes
            .saturating_mul(limits::EXPANSION)
            .max(2 * limits::RECORD_BYTES as u64);
        Ok(Stream {
            bytes,
            position: 0,
            most,
        })
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.bytes, Bytes::Plain(_))
    }

    /// Appends up to `count` bytes, and says whether more may follow.
    pub fn append_to(&mut self, buffer: &mut Vec<u8>, count: usize) -> io::Result<bool> {
        let read = match &mut self.bytes {
            Bytes::Plain(file) => file.take(count as u64).read_to_end(buffer)?,
            Bytes::Decoded(bytes) => bytes.take(count as u64).read_to_end(buffer)?,
        };
        self.position += read as u64;
        if self.position > self.most {
            return Err(io::Error::other(format!(
                "it expands to more than {} times its size, which is the limit. \
                 If it is real, decompress it first",
                limits::EXPANSION
            )));
        }
        Ok(read == count)
    }

    pub fn skip_to(&mut self, position: u64) -> io::Result<()> {
        match &mut self.bytes {
            Bytes::Plain(file) => file.seek(SeekFrom::Start(position))?,
            Bytes::Decoded(bytes) => {
                io::copy(&mut bytes.take(position - self.position), &mut io::sink())?
            }
        };
        self.position = position;
        Ok(())
    }

    /// Hands the next `count` bytes to `each`, a block at a time.
    pub fn for_each_block(
        &mut self,
        count: u64,
        mut each: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let end = self.position.saturating_add(count);
        let mut block = Vec::new();
        let mut more = true;
        while more && self.position < end {
            block.clear();
            more = self.append_to(&mut block, (end - self.position).min(1 << 20) as usize)?;
            each(&block)?;
        }
        Ok(())
    }
}
