//! Tells an image from a text that only has the form of one, such as `redis:6379`.

use super::reference::ImageRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It is an image only if it spells one that is known otherwise.
    Possible,
    /// Its key says so, or it has a registry and a version.
    Likely,
    Container,
}

pub struct Mention<'a> {
    pub text: &'a str,
    /// Absent where a container's image is no valid reference.
    pub image: Option<ImageRef>,
    pub certainty: Certainty,
}

/// Where a text stands.
#[derive(Clone, Copy, Default)]
pub struct ImageSpot<'a> {
    /// The field, variable or flag whose value it is.
    pub key: &'a str,
    /// The key above that.
    pub parent: &'a str,
    /// Another field may complete it.
    pub has_tag_beside: bool,
    /// What is guessed here would be printed.
    pub is_secret: bool,
    pub is_base64: bool,
    /// How many texts it is embedded in.
    pub depth: usize,
}

impl<'a> ImageSpot<'a> {
    pub fn under(self, key: &'a str) -> Self {
        Self {
            key,
            parent: self.key,
            has_tag_beside: false,
            ..self
        }
    }

    pub fn mention<'t>(self, text: &'t str) -> Option<Mention<'t>> {
        let (image, certainty) = if self.is_containers_image() && !self.has_tag_beside {
            (ImageRef::parse(text), Certainty::Container)
        } else if text.contains(':') || is_image_key(self.key) {
            let image = ImageRef::parse(text)?;
            let certainty = self.judge(&image)?;
            (Some(image), certainty)
        } else {
            return None;
        };
        Some(Mention {
            text,
            image,
            certainty,
        })
    }

    fn is_containers_image(self) -> bool {
        let is_container = ["ontainers", "ontainer"].map(|end| self.parent.ends_with(end));
        let is_volume = (self.parent, self.key) == ("image", "reference");
        is_volume || (self.key == "image" && is_container.contains(&true))
    }

    fn judge(self, image: &ImageRef) -> Option<Certainty> {
        let is_keyed = is_image_key(self.key);
        if image.tag.is_none() && image.digest.is_none() {
            // A machine's image and a picture have such keys too.
            let is_word = !image.repository.contains('/');
            return if !is_keyed || self.has_tag_beside {
                None
            } else if image.has_host() && !image.short_name().contains('.') {
                Some(Certainty::Likely)
            } else if is_word && !["image", "--image"].contains(&self.key) {
                None
            } else {
                Some(Certainty::Possible)
            };
        }
        let tag = image.tag_or_latest();
        let has_version = tag == "latest" || starts_with_number(tag);
        let has_context = image.has_host() || is_image_key(self.parent);
        if is_keyed || image.digest.is_some() || (has_version && has_context && !self.is_secret) {
            Some(Certainty::Likely)
        } else if self.key == "name" && !has_context {
            None
        } else {
            Some(Certainty::Possible)
        }
    }
}

pub fn starts_with_number(tag: &str) -> bool {
    let number = tag.strip_prefix('v').unwrap_or(tag);
    number.starts_with(|c: char| c.is_ascii_digit())
}

/// As `image`, `sidecarImage`, `OPERATOR_IMAGE_NAME`, `RELATED_IMAGE_DB` and `--solver-image` are.
pub fn is_image_key(key: &str) -> bool {
    const ENDINGS: [&str; 5] = ["image", "images", "imagename", "imageref", "imagereference"];
    let letters = key.to_ascii_lowercase().replace(['_', '-', '.'], "");
    letters.starts_with("relatedimage") || ENDINGS.iter().any(|end| letters.ends_with(end))
}
