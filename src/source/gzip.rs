//! Reads every member of a gzip stream, and passes over the zeros that tape and block tools pad it with.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

pub struct GzipReader<R>(Option<GzDecoder<R>>);

impl<R: BufRead> GzipReader<R> {
    pub fn new(inner: R) -> Self {
        GzipReader(Some(GzDecoder::new(inner)))
    }
}

impl<R: BufRead> Read for GzipReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let read = member.read(out)?;
            if read > 0 || out.is_empty() {
                return Ok(read);
            }
            let inner = member.get_mut();
            while let zeros @ 1.. = inner.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
                inner.consume(zeros);
            }
            let has_more = !inner.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
