// esbuild joins what is imported into app.css.
declare module '*.css';
