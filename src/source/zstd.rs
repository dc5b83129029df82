//! Reads every frame of a zstd stream, and every whole block of one that is cut short.

use std::io::{self, BufRead, ErrorKind, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// An empty last block and a checksum. The decoder holds back its window, which can be megabytes,
/// until its frame ends; this ends a frame that the file does not.
const CLOSING_BLOCK: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

pub struct ZstdReader<R> {
    inner: R,
    decoder: FrameDecoder,
    failure: Option<io::Error>,
}

impl<R: BufRead> ZstdReader<R> {
    pub fn new(inner: R) -> Self {
        ZstdReader { inner, decoder: FrameDecoder::new(), failure: None }
    }

    fn advance(&mut self) -> Result<(), FrameDecoderError> {
        if !self.decoder.is_finished() {
            return self
                .decoder
                .decode_blocks(&mut self.inner, BlockDecodingStrategy::UptoBlocks(1))
                .map(drop);
        }
        match self.decoder.reset(&mut self.inner) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length, ..
            })) => io::copy(&mut (&mut self.inner).take(length.into()), &mut io::sink())
                .map(drop)
                .map_err(FrameDecoderError::FailedToReadChecksum),
            result => result,
        }
    }
}

impl<R: BufRead> Read for ZstdReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            if self.decoder.is_finished() && self.inner.fill_buf()?.is_empty() {
                return Ok(0);
            }
            if let Err(error) = self.advance() {
                let is_cut = self.inner.fill_buf()?.is_empty();
                let kind = if is_cut { ErrorKind::UnexpectedEof } else { ErrorKind::InvalidData };
                self.failure = Some(io::Error::new(kind, error.to_string()));
                if !self.decoder.is_finished() {
                    // Should this fail too, the first failure is still the one to report.
                    self.decoder.decode_blocks(&CLOSING_BLOCK[..], BlockDecodingStrategy::All).ok();
                }
            }
        }
        self.decoder.read(out)
    }
}
