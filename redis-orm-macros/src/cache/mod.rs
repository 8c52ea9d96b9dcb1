use proc_macro2::TokenStream;

pub(crate) fn attribute(_args: TokenStream, item: TokenStream) -> TokenStream {
    item
}

pub(crate) fn derive(_item: TokenStream) -> TokenStream {
    TokenStream::new()
}
