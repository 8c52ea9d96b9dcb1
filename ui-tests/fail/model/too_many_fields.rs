//~ at most 256 fields
use redis_orm::prelude::*;

macro_rules! wide {
    ($($field:ident)*) => {
        #[model]
        struct Wide { $($field: u8,)* }
    };
}

wide! {
    aa ab ac ad ae ag ah aj ak al am ap aq ar au av aw
    ba bb bc bd be bg bh bj bk bl bm bp bq br bu bv bw
    ca cb cc cd ce cg ch cj ck cl cm cp cq cr cu cv cw
    da db dc dd de dg dh dj dk dl dm dp dq dr du dv dw
    ea eb ec ed ee eg eh ej ek el em ep eq er eu ev ew
    fa fb fc fd fe fg fh fj fk fl fm fp fq fr fu fv fw
    ga gb gc gd ge gg gh gj gk gl gm gp gq gr gu gv gw
    ha hb hc hd he hg hh hj hk hl hm hp hq hr hu hv hw
    ia ib ic id ie ig ih ij ik il im ip iq ir iu iv iw
    ja jb jc jd je jg jh jj jk jl jm jp jq jr ju jv jw
    ka kb kc kd ke kg kh kj kk kl km kp kq kr ku kv kw
    la lb lc ld le lg lh lj lk ll lm lp lq lr lu lv lw
    ma mb mc md me mg mh mj mk ml mm mp mq mr mu mv mw
    na nb nc nd ne ng nh nj nk nl nm np nq nr nu nv nw
    oa ob oc od oe og oh oj ok ol om op oq or ou ov ow
    pa pb pc pd pe pg ph pj pk pl pm pp pq pr pu pv pw
}

fn main() {}
