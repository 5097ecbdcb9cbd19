defaults: [default, _self_]
histograms: {every: null}
gradient_norms: {every: null}
tiles: {every: null}
curves: {every: null}
